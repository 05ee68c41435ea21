"""Records the graph to a bag when asked to, and the last seconds before a fault always. It only listens."""

import math
import time
from pathlib import Path

from rclpy.serialization import deserialize_message

from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import looks_like_path, user_dir
from biped_adapt.recording.black_box import BlackBox
from biped_adapt.recording.fault_watch import FaultWatch
from biped_adapt.recording.format import Channel, Message
from biped_adapt.recording.writer import BagWriter, require_room
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.wire import little_endian, stamp_of
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import run_in_background
from biped_adapt.ros.runtime.settings import RecorderParameters, RecorderStartup

_DEPTH = 4000  # messages of one topic that may wait for a slow disk
_DRAIN_EVERY_S = 0.1
_WRITE_EVERY_S = 1.0  # and so the most that a killed recorder loses


def _unused_folder(parent: Path, name: str) -> Path:
    """`name`, or else `name-1` and so on."""
    folder = parent / name
    number = 0
    while folder.exists():
        number += 1
        folder = parent / f"{name}-{number}"
    return folder


class RecorderNode(StackNode[RecorderStartup]):
    def __init__(self) -> None:
        super().__init__("recorder", RecorderStartup)
        self.params = RecorderParameters()
        self.tune(self)

        # Topics are recorded under the stack's own names, whatever a remapping calls them.
        namespace = self.get_namespace().rstrip("/")
        self._names_in_bag = {
            topic: topic.name if topic.name.startswith("/") else f"{namespace}/{topic.name}"
            for topic in self._recorded_topics()
        }
        self._channels = [Channel(name, topic.type_name, topic.latched) for topic, name in self._names_in_bag.items()]
        robot = str(self.profile.path) if looks_like_path(self.startup.robot) else self.startup.robot
        self._about = {"robot": robot, "namespace": namespace}

        self._bag: BagWriter | None = None
        if self.startup.record:
            self._bag = BagWriter(Path(self.startup.record).expanduser(), self._channels, self._about)
            self.log.info(f"recording to {self._bag.folder}")
        self._black_box = BlackBox({channel.topic for channel in self._channels if channel.latched})
        self._fault_watch = FaultWatch()
        self._for_next_batch: list[Message] = []
        self._unwritten: list[Message] = []
        self._latest_stamps = {topics.JOINT_STATES: 0, topics.JOINT_COMMAND: 0}
        self._problem = ""
        self._last_fault_folder = ""

        self._inbox = Inbox(self)
        for topic in self._names_in_bag:
            self._inbox.add(topic, _DEPTH)
        self.every(_DRAIN_EVERY_S, self._drain)
        self.every(_WRITE_EVERY_S, self._write)
        run_in_background()

    def _recorded_topics(self) -> list[topics.Topic]:
        cmd_vel = topics.CMD_VEL_STAMPED if self.startup.stamped_cmd_vel else topics.CMD_VEL
        recorded = [*topics.RECORDED, cmd_vel]
        if len(self.profile.arms) > 1:
            for hands_topics in topics.BY_SIDE.values():
                recorded += hands_topics.values()
        if self.profile.sees:
            recorded += [topics.SCAN, topics.SCAN_OBJECTION]
        return recorded

    def _drain(self) -> None:
        """What arrives meanwhile waits for the next batch, which may hold earlier messages of other topics."""
        now = time.time_ns()
        taken = []
        for topic in self._names_in_bag:
            taken += self._take(topic)
        batch = sorted(self._for_next_batch + [message for message in taken if message.arrived <= now])
        self._for_next_batch = [message for message in taken if message.arrived > now]

        sample_stamp = self._latest_stamps[topics.JOINT_STATES]
        command_stamp = self._latest_stamps[topics.JOINT_COMMAND]
        self._black_box.add(now, sample_stamp, batch)
        if self._bag is not None:
            self._unwritten += batch
        if self._fault_watch.step(now, sample_stamp, command_stamp):
            self._save_fault()
        self.count_step()

    def _take(self, topic: topics.Topic) -> list[Message]:
        """One topic's waiting messages. It also notes what the fault watch needs of them."""
        name = self._names_in_bag[topic]
        messages = [Message(arrived, sent, name, data) for arrived, sent, data in self._inbox.take(topic)]
        if messages and topic in self._latest_stamps:
            self._latest_stamps[topic] = stamp_of(little_endian(messages[-1].data, topic.type))
        if topic is topics.MODE:
            for message in messages:
                self._fault_watch.see_mode(deserialize_message(message.data, topic.type).data, message.arrived)
        return messages

    def _reported_causes(self) -> set[str]:
        """Those that joint_controller has reported for the fault that is not saved yet."""
        fault_at = self._fault_watch.fault_at or math.inf
        causes: set[str] = set()
        for message in self._black_box.messages():
            if message.topic == topics.DIAGNOSTICS.name and message.arrived >= fault_at:
                for status in deserialize_message(message.data, topics.DIAGNOSTICS.type).status:
                    causes.update(entry.value for entry in status.values if entry.key == "cause")
        return causes

    def _save_fault(self) -> None:
        parent = Path(self.startup.fault_folder).expanduser() if self.startup.fault_folder else user_dir() / "faults"
        folder = _unused_folder(parent, f"{self.profile.name}-{time.strftime('%Y%m%d-%H%M%S')}")
        try:
            bag = BagWriter(folder, self._channels, self._about)
            bag.write(self._black_box.messages())
            bag.close()
        except FileError as error:
            self._report_problem(f"the fault was not saved: {error}")
        else:
            self._last_fault_folder = str(folder)
            self.log.info(f"saved the fault's last seconds to {folder}")

    def _write(self, last: bool = False) -> None:
        bag = self._bag
        if bag is None:
            return
        batch = self._unwritten
        self._unwritten = []
        try:
            bag.write(batch)
            if last:
                bag.close()
            else:
                require_room(bag.folder, self.params.min_free_space)
        except (FileError, OSError) as error:
            bag.abandon()
            self._bag = None
            self._report_problem(f"recording has stopped: {error}")

    def _report_problem(self, problem: str) -> None:
        self._problem = problem
        self.log.error(problem)

    def status(self) -> Status:
        values: dict[str, object] = {"last_fault": self._last_fault_folder}
        if self._bag is not None:
            values |= {"bag": self._bag.folder, "megabytes": round(self._bag.size / 1e6, 1)}
        if self._problem:
            return WARN, self._problem, values
        return OK, "recording" if self._bag else "waiting for a fault", values

    def close(self) -> None:
        self._drain()
        self._drain()  # for what the first has left for its next batch
        if self._fault_watch.worth_saving(self.stopping_since, self._reported_causes()):
            self._save_fault()
        self._write(last=True)
        self._inbox.close()


def main() -> None:
    run_node(RecorderNode)


if __name__ == "__main__":
    main()
