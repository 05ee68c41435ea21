"""Records the graph to a bag when asked to, and the last seconds before a fault always. It only listens."""

import math
import time
from itertools import count
from pathlib import Path

from rclpy.serialization import deserialize_message

from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import looks_like_path, user_dir
from biped_adapt.recording.black_box import BlackBox
from biped_adapt.recording.fault_watch import FaultWatch
from biped_adapt.recording.format import Channel, Message
from biped_adapt.recording.writer import BagWriter, require_room
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.wire import native, stamp_of
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.scheduling import run_in_background
from biped_adapt.ros.runtime.settings import RecorderParameters, RecorderStartup

_DEPTH = 4000  # messages of one topic that may wait for a slow disk
_DRAIN_S = 0.1
_WRITE_S = 1.0


class RecorderNode(StackNode[RecorderStartup]):
    def __init__(self) -> None:
        super().__init__("recorder", RecorderStartup)
        self.params = RecorderParameters()
        self.tune(self)
        cmd_vel = topics.CMD_VEL_STAMPED if self.startup.stamped_cmd_vel else topics.CMD_VEL
        space = self.get_namespace().rstrip("/")
        # Under the stack's own names, whatever a remapping calls them.
        recorded = [*topics.RECORDED, cmd_vel]
        if len(self.profile.arms) > 1:
            recorded += [topic for side in topics.BY_SIDE.values() for topic in side.values()]
        if self.profile.sees:
            recorded += [topics.SCAN, topics.SCAN_OBJECTION]
        self._names = {t: t.name if t.name[0] == "/" else f"{space}/{t.name}" for t in recorded}
        self._channels = [Channel(name, topic.type_name, topic.latched) for topic, name in self._names.items()]
        robot = str(self.profile.path) if looks_like_path(self.startup.robot) else self.startup.robot
        self._about = {"robot": robot, "namespace": space}
        self._bag: BagWriter | None = None
        if self.startup.record:
            self._bag = BagWriter(Path(self.startup.record).expanduser(), self._channels, self._about)
            self.log.info(f"recording to {self._bag.folder}")
        self._box = BlackBox({channel.topic for channel in self._channels if channel.latched})
        self._inbox = Inbox(self)
        for topic in self._names:
            self._inbox.add(topic, _DEPTH)
        self._early: list[Message] = []
        self._unwritten: list[Message] = []
        self._stamps = dict.fromkeys((topics.JOINT_STATES, topics.JOINT_COMMAND), 0)
        self._watch = FaultWatch()
        self._problem = ""
        self._last_saved = ""
        self.every(_DRAIN_S, self._drain)
        self.every(_WRITE_S, self._write)
        run_in_background()

    def _drain(self) -> None:
        """What arrives meanwhile waits for the next batch, which may hold earlier messages of other topics."""
        now = time.time_ns()
        fresh = []
        for topic, name in self._names.items():
            taken = [Message(arrived, sent, name, data) for arrived, sent, data in self._inbox.take(topic)]
            fresh += taken
            if taken and topic in self._stamps:
                self._stamps[topic] = stamp_of(native(taken[-1].data, topic.type))
            for message in taken if topic is topics.MODE else ():
                self._watch.see_mode(deserialize_message(message.data, topic.type).data, message.arrived)
        batch = sorted(self._early + [message for message in fresh if message.arrived <= now])
        self._early = [message for message in fresh if message.arrived > now]
        sensed, answered = self._stamps.values()
        self._box.add(now, sensed, batch)
        if self._bag is not None:
            self._unwritten += batch
        if self._watch.step(now, sensed, answered):
            self._save_fault()
        self.count_step()

    def _causes(self) -> set[str]:
        """Those that joint_controller has reported for the fault that is waiting."""
        since = self._watch.fault_at or math.inf
        topic = topics.DIAGNOSTICS
        reports = (each.data for each in self._box.messages() if each.topic == topic.name and each.arrived >= since)
        statuses = (status for report in reports for status in deserialize_message(report, topic.type).status)
        return {entry.value for status in statuses for entry in status.values if entry.key == "cause"}

    def _save_fault(self) -> None:
        parent = Path(self.startup.fault_folder).expanduser() if self.startup.fault_folder else user_dir() / "faults"
        name = f"{self.profile.name}-{time.strftime('%Y%m%d-%H%M%S')}"
        folder = next(path for n in count() if not (path := parent / f"{name}{f'-{n}' if n else ''}").exists())
        try:
            bag = BagWriter(folder, self._channels, self._about)
            bag.write(self._box.messages())
            bag.close()
        except FileError as error:
            self._complain(f"the fault was not saved: {error}")
        else:
            self._last_saved = str(folder)
            self.log.info(f"saved the fault's last seconds to {folder}")

    def _write(self, last: bool = False) -> None:
        if (bag := self._bag) is None:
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
            self._complain(f"recording has stopped: {error}")

    def _complain(self, problem: str) -> None:
        self._problem = problem
        self.log.error(problem)

    def status(self) -> Status:
        values: dict[str, object] = {"last_fault": self._last_saved}
        if self._bag is not None:
            values |= {"bag": self._bag.folder, "megabytes": round(self._bag.size / 1e6, 1)}
        if self._problem:
            return WARN, self._problem, values
        return OK, "recording" if self._bag else "waiting for a fault", values

    def close(self) -> None:
        self._drain()
        self._drain()
        if self._watch.worth_saving(self.stopping_since, self._causes()):
            self._save_fault()
        self._write(last=True)
        self._inbox.close()


def main() -> None:
    run_node(RecorderNode)


if __name__ == "__main__":
    main()
