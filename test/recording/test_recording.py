"""Bags: written so that they survive, read whoever wrote them, and reported on."""

import re
import resource
from unittest import mock

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer
from std_msgs.msg import String

from biped_adapt.core.errors import FileError
from biped_adapt.recording import writer
from biped_adapt.recording.black_box import BlackBox
from biped_adapt.recording.findings import Diagnosis, diagnose
from biped_adapt.recording.format import Channel, Message, typestore
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.report import _shade_adaptation, render_report
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.recording.timeline import Timeline
from biped_adapt.recording.tracking import tracking
from biped_adapt.recording.writer import BagWriter
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, OdometryCodec, PayloadCodec, write_twist
from test.helpers import call_cli, variant
from test.twin.bags import write_bag

HOSTILE = '<script>alert("$x")</script>'
TYPES = {
    "/lab/odom": "nav_msgs/msg/Odometry",
    "/lab/cmd_vel": "geometry_msgs/msg/Twist",
    "/lab/joint_states": "sensor_msgs/msg/JointState",
    "/lab/joint_command": "sensor_msgs/msg/JointState",
    "/lab/gain_adjustment": "sensor_msgs/msg/JointState",
    "/lab/mode": "std_msgs/msg/String",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}
CHANNELS = [Channel(topic, kind, topic.endswith("mode")) for topic, kind in TYPES.items()]


def diagnostics(node, message, level=DiagnosticStatus.OK, **values):
    entries = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = DiagnosticStatus(level=level, name=f"/lab/{node}", message=message, values=entries)
    return serialize_message(DiagnosticArray(status=[status]))


def second(index):
    """Of a robot that is 0.2 m/s too slow until it adapts at 8 s, is pushed at 12 s, and faults at 16 s."""
    odom, joints = OdometryCodec(), JointCodec("", [HOSTILE])
    gains = PayloadCodec(topics.GAIN_ADJUSTMENT, payloads.adjustment([HOSTILE]))
    guard = "stumbling" if index == 12 else "adapting"
    once = {"/diagnostics": diagnostics("reference_optimizer", "", enabled=index >= 8, guard=guard)}
    if index == 0:
        once["/lab/mode"] = serialize_message(String(data="walk"))
    if index == 16:
        once = {"/lab/mode": serialize_message(String(data="fault"))}
        once["/diagnostics"] = diagnostics(
            "joint_controller", f"fault: {HOSTILE}", DiagnosticStatus.ERROR, mode="fault"
        )
    start = (1000 + index) * 10**9
    batch = [Message(start, start, topic, data) for topic, data in once.items()]
    for stamp in range(start, start + 10**9, 20_000_000):
        speed = 0.3 if index < 8 else 0.48
        for delay, topic, data in [
            (0, "joint_states", joints.write(stamp, 0, 0, 0)),
            (1, "cmd_vel", serialize_message(write_twist(np.array([0.5, 0, 0])))),
            (2, "odom", odom.write(stamp, [0, 0, 1], [1, 0, 0, 0], [speed, 0, 0], [0, 0, 0])),
            (3, "gain_adjustment", gains.pack(stamp, GainAdjustment.from_vector(np.log([[1.25, 1, 1]])))),
            (750_000, "joint_command", joints.write(stamp, 0, 0, 0)),
        ]:
            batch.append(Message(stamp + delay, stamp + delay, f"/lab/{topic}", data))
    return batch


@pytest.fixture(scope="module")
def walk():
    return [second(index) for index in range(17)]


def standard_read(folder):
    with Reader(folder) as reader:
        return [(at, connection.topic, bytes(data)) for connection, at, data in reader.messages()]


def plain(batches):
    return [(message.arrived, message.topic, message.data) for batch in batches for message in batch]


def foreign_bag(folder, batches, storage, compression=CompressionMode.NONE, types=TYPES):
    bag = Writer(folder, version=9, storage_plugin=storage)
    bag.set_compression(compression, CompressionFormat.ZSTD)
    with bag:
        connections = {topic: bag.add_connection(topic, kind, typestore=typestore()) for topic, kind in types.items()}
        for at, topic, data in plain(batches):
            bag.write(connections[topic], at, data)
    return folder


def test_a_bag_is_a_standard_one_after_every_batch(tmp_path, walk):
    bag = BagWriter(tmp_path / "bag", CHANNELS, {})
    for count in (1, 2):
        bag.write(walk[count - 1])
        assert standard_read(bag.folder) == plain(walk[:count])
    bag.close()
    assert standard_read(bag.folder) == plain(walk[:2])
    with pytest.raises(FileError, match="exists already"):
        BagWriter(bag.folder, CHANNELS, {})


def test_a_full_disk_leaves_the_earlier_batches(tmp_path, walk):
    bag, limits = BagWriter(tmp_path / "bag", CHANNELS, {}), resource.getrlimit(resource.RLIMIT_FSIZE)
    bag.write(walk[0])
    resource.setrlimit(resource.RLIMIT_FSIZE, (bag.size + 500, limits[1]))
    try:
        with pytest.raises(FileError, match="too large"):
            bag.write(walk[1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    bag.close()
    assert standard_read(bag.folder) == plain(walk[:1]) and "cut short" in next(iter(Bag(bag.folder).notes))


@pytest.mark.parametrize("finished", [True, False])
def test_the_report_says_whether_the_recording_ended_before_its_run(tmp_path, walk, finished, capsys):
    bag = BagWriter(tmp_path / "bag", CHANNELS, {})
    bag.write(walk[0][:2])
    bag.write(walk[0][2:3])
    (bag.close if finished else bag.abandon)()
    assert call_cli("report", bag.folder, "--out", tmp_path / "page.html") == 0
    assert ("cut short" in capsys.readouterr().out) == ("cut short" in (tmp_path / "page.html").read_text()) != finished


def test_a_bag_that_was_cut_off_gives_what_it_has_and_says_so(tmp_path, walk):
    bag = BagWriter(tmp_path / "bag", CHANNELS, {})
    for batch in walk[:3]:
        bag.write(batch)
        if batch is walk[1]:
            size = bag.size
    (bag.folder / "metadata.yaml").unlink()
    with (bag.folder / "bag_0.mcap").open("r+b") as file:
        file.truncate(size + 100)
    cut = Bag(bag.folder)
    assert len(list(cut.messages(["odom"]))) == 100 and "cut off" in next(iter(cut.notes))


@pytest.mark.parametrize(
    "form",
    [
        (StoragePlugin.MCAP,),
        (StoragePlugin.SQLITE3,),
        (StoragePlugin.MCAP, CompressionMode.MESSAGE),
        (StoragePlugin.SQLITE3, CompressionMode.FILE),
    ],
)
def test_the_figures_of_a_foreign_bag_are_those_that_it_was_made_with(tmp_path, walk, form):
    timeline = Timeline(Bag(foreign_bag(tmp_path / "bag", walk, *form)))
    phases = {phase.name: phase for phase in tracking(timeline).phases()}
    assert phases["off"].velocity_error == pytest.approx(0.2, abs=0.005)
    assert phases["reference"].velocity_error == pytest.approx(0.02, abs=0.001)
    assert phases["reference"].seconds == pytest.approx(5, abs=0.2)
    assert timeline.faults == [(pytest.approx(16, abs=0.05), HOSTILE)]
    assert (pytest.approx(12, abs=0.05), pytest.approx(13, abs=0.05), "stumbling") in timeline.intervals("reference")
    assert np.median(timeline.delays["joint_command"]) == pytest.approx(0.00075)


@pytest.mark.parametrize("extras", [{}, {"height": 0.7}])
def test_the_timeline_has_the_policys_command_whatever_extra_commands_follow_it(tmp_path, strider, extras):
    codec = PayloadCodec(topics.POLICY_COMMAND, payloads.command(extras))
    wanted = np.array([[0.5, 0.0, 0.1]])
    command = PolicyCommand(wanted, wanted, np.zeros(1), extras=np.array([list(extras.values())]))
    messages = [("/policy/command", codec.pack(stamp, command)) for stamp in (10**9, 10**9 + 20_000_000)]
    messages.append(("/joint_states", JointCodec("", strider.joint_names).write(10**9, strider.default_pose, 0, 0)))
    _, values = Timeline(Bag(write_bag(tmp_path / "bag", strider, messages))).series("wanted")
    assert values.tolist() == [[0.5, 0.0, 0.1]] * 2


def test_the_plots_shade_every_step_in_which_a_layer_acts():
    layers = np.array(["off", "unknown", "calibration", "pi", "behavior", "reference", "both"])
    axis = mock.Mock()
    _shade_adaptation(axis, mock.Mock(acting=layers))
    assert axis.fill_between.call_args.args[3].tolist() == [False] * 2 + [True] * 5


def test_the_page_stands_alone_and_text_stays_text(tmp_path, walk):
    bag = BagWriter(tmp_path / "<b>", CHANNELS, {"robot": "<i>"})
    bag.write([message for batch in walk for message in batch])
    page = render_report(Timeline(Bag(bag.folder)), Diagnosis([HOSTILE], "<i>", True))
    assert not re.search("<script|<b>|<i>", page) and page.count("&lt;script&gt;") == 3
    assert {source[:15] for source in re.findall('(?:src|href)="([^"]*)', page)} == {"data:image/png;"}
    assert "1.25 (1.25 to 1.25)" in page and "has no behavior/deviation" in page and "has no fall_risk" in page


def test_the_calibrators_last_findings_lead_the_report(tmp_path, walk, capsys):
    def said(at, *texts):
        findings = DiagnosticArray(status=[DiagnosticStatus(name="load/robot", message=text) for text in texts])
        return Message(at, at, "/lab/calibration/findings", serialize_message(findings))

    channel = Channel("/lab/calibration/findings", TYPES["/diagnostics"], latched=True)
    bag, end = BagWriter(tmp_path / "bag", [*CHANNELS, channel], {}), walk[0][-1].arrived
    bag.write([*walk[0], said(end + 1, "It is late."), said(end + 2, "It is [bold]loaded.", "It is askew.")])
    bag.close()
    assert call_cli("report", bag.folder, "--out", tmp_path / "page.html") == 0
    first = (tmp_path / "page.html").read_text().split("<h2>")[1]
    assert re.findall("<li>(.*)", first) == ["It is [bold]loaded.", "It is askew."]
    assert capsys.readouterr().out.startswith("1. It is [bold]loaded.")


def test_a_robot_that_cannot_be_measured_is_not_called_healthy(tmp_path, walk, strider):
    timeline = Timeline(Bag(foreign_bag(tmp_path / "bag", walk[:1], StoragePlugin.MCAP)))
    diagnosis = diagnose(timeline, lambda: strider)
    assert not diagnosis.conclusive and "is it a bag of strider" in diagnosis.basis


def test_a_step_has_the_mean_of_the_commands_before_it_and_none_after_a_lost_period(tmp_path, strider):
    names, period, messages = strider.joint_names, 20_000_000, []
    joints, gains = JointCodec("", names), JointCodec("", names, ["position", "velocity"])
    for sample, stamp in enumerate(range(50 * period, 55 * period, period // 2)):
        messages.append(("/joint_states", joints.write(stamp, strider.default_pose, 0, 0)))
        messages.append(("/imu", ImuCodec().write(stamp, [1, 0, 0, 0], [0, 0, 0], [0, 0, 9.8])))
        if sample not in (4, 5):  # the gains come second, and belong to that command all the same
            messages.append(("/joint_command", joints.write(stamp, sample, 0, 1)))
            messages.append(("/joint_gains", gains.write(stamp, 10 * sample, 2)))
    steps = recorded_steps(Bag(write_bag(tmp_path / "bag", strider, messages)), strider)
    means = [step.sent and (step.sent.position[0, 0], step.sent.kp[0, 0]) for step in steps]
    assert means == [None, (0.5, 5), (2.5, 25), None, (6.5, 65)]


def test_bags_that_cannot_be_used_are_refused_with_the_reason(tmp_path, walk, strider, monkeypatch):
    (tmp_path / "text.mcap").write_text("no bag")
    twins = [[message, message._replace(topic="/odom")] for message in walk[0] if message.topic == "/lab/odom"]
    two = foreign_bag(tmp_path / "two", twins, StoragePlugin.MCAP, types=TYPES | {"/odom": TYPES["/lab/odom"]})
    with monkeypatch.context() as patch:
        patch.setattr(writer, "RECORDING_VERSION", 4)
        BagWriter(tmp_path / "newer", CHANNELS, {}).close()
    (tmp_path / "empty").mkdir()
    for name, reason in {
        "absent": "no such bag",
        "empty": "not a bag",
        "text.mcap": "damaged",
        "two": "has robots in /, /lab; choose one",
        "newer": "format version 4",
    }.items():
        with pytest.raises(FileError, match=reason):
            Bag(tmp_path / name)
    assert len(list(Bag(two, "lab").messages(["odom"]))) == 50
    with pytest.raises(FileError, match="lack 'left_hip_yaw'; is it a bag of strider"):
        list(recorded_steps(Bag(foreign_bag(tmp_path / "other", walk[:1], StoragePlugin.MCAP)), strider))


@pytest.mark.parametrize("speed", [0.25, 1, 4])
def test_the_black_box_keeps_ten_seconds_on_either_clock_and_what_was_latched(speed):
    box = BlackBox({"mode"})
    for tick in range(100):
        now, stamp = (tick + 1) * 10**9, round(speed * tick * 1e9)
        box.add(now, stamp, [Message(now, stamp, "mode" if tick == 0 else "imu", b"")])
    mode, first, *_, last = box.messages()
    assert (mode.topic, mode.arrived) == ("mode", first.arrived)
    assert 11e9 <= min(last.arrived - first.arrived, last.sent - first.sent) < 13e9


def test_a_bag_alone_cannot_choose_a_profile_that_runs_code(tmp_path):
    profile = variant(tmp_path, {"observation": [{"term": "python", "name": "terms.py:mine", "size": 1}]})
    BagWriter(tmp_path / "bag", CHANNELS, {"namespace": "/lab", "robot": str(profile.path)}).write(second(0))
    assert "which runs code" in call_cli("replay", tmp_path / "bag", "--out", tmp_path / "steps.csv")
