"""The scene, against the rules by which rviz2 accepts a marker."""

import numpy as np
import pinocchio as pin
import pytest
import yaml
from rclpy.serialization import deserialize_message, serialize_message
from visualization_msgs.msg import Marker, MarkerArray

from biped_adapt.core.resources import share_dir
from biped_adapt.display.colors import GREEN, RED, VELOCITY_COLORS
from biped_adapt.display.readings import Readings
from biped_adapt.display.scene import Scene
from biped_adapt.display.web_page import findings_html
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.payloads import Temperatures
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.frames import Frames
from biped_adapt.ros.messages.markers import MarkerWriter, read_markers
from test.helpers import edited_strider, profile_or_skip

CONFIGURATION = yaml.safe_load((share_dir() / "config/monitor.rviz").read_text())["Visualization Manager"]


def walking(profile, deviation=4.0, speed=0.5):
    joints = len(profile.joint_names)
    return Readings(
        mode="walk",
        guards={"behavior": "adapting", "reference": "held"},
        base=(np.array([30.0, -8.0, 0.6]), np.array([0.5**0.5, 0, 0, 0.5**0.5])),
        joints=profile.default_pose,
        velocities={name: np.array([speed, 0, 0]) for name in VELOCITY_COLORS},
        latent=np.array([0, deviation, 0]),
        joint_deviation=0.1 * np.eye(joints)[3] * deviation,
        fall_risk=0.31,
        goal=np.array([33.0, -4.0, np.pi / 2]),
        nominal=np.eye(3) / 2,
        adjustment=np.repeat([[1.2], [1.0], [0.0]], joints, axis=1),
    )


def drawn(scene, writer, readings):
    scene.follow(readings)
    return deserialize_message(serialize_message(writer.write(scene.draw(readings))), MarkerArray)


def assert_rviz_accepts(array):
    assert len({(marker.ns, marker.id) for marker in array.markers}) == len(array.markers)
    assert {marker.header.frame_id for marker in array.markers} == {CONFIGURATION["Global Options"]["Fixed Frame"]}
    for shape in read_markers(array).values():
        assert np.isfinite(np.r_[shape.position, shape.size, shape.color, shape.points.ravel()]).all()
        assert np.linalg.norm(shape.orientation) == pytest.approx(1) and shape.color[3] > 0
        assert len(shape.colors) in (0, len(shape.points)) and min(shape.size[:2]) > 0
        assert {
            Marker.ARROW: len(shape.points) == 2,
            Marker.LINE_LIST: len(shape.points) % 2 == 0,
            Marker.LINE_STRIP: len(shape.points) > 1,
            Marker.TEXT_VIEW_FACING: shape.text and shape.size[2] > 0,
        }.get(shape.kind.value, shape.size[2] > 0)


@pytest.mark.parametrize("robot", ["strider", "booster_t1"])
def test_every_frame_is_valid_and_removes_what_is_gone(robot):
    profile = profile_or_skip(robot)
    scene, writer, shown = Scene(profile), MarkerWriter(), set()
    for readings in (Readings(), walking(profile), walking(profile, 0.0, 0.0), Readings(fault_text="fault: estop")):
        assert_rviz_accepts(array := drawn(scene, writer, readings))
        shown -= {f"{marker.ns}/{marker.id}" for marker in array.markers if marker.action == Marker.DELETE}
        shown |= read_markers(array).keys()
        assert shown == read_markers(array).keys()


def test_findings_are_headlines_in_the_scene_and_plain_text_on_the_page(strider):
    findings = [(f"joint {n} is weak", f"<b>joint {n}</b> & more") for n in range(6)]
    readings = Readings(calibration="correcting", findings=findings)
    assert_rviz_accepts(array := drawn(Scene(strider), MarkerWriter(), readings))
    texts = [marker.text for marker in array.markers if marker.ns == "findings"]
    assert texts == ["calibration: correcting", *(headline for headline, _ in findings[:3]), "and 3 more"]
    assert "<li>&lt;b&gt;joint 5&lt;/b&gt; &amp; more</li>" in findings_html(readings)


def test_the_scene_says_what_the_readings_do(strider):
    scene, writer = Scene(strider), MarkerWriter()
    shapes = read_markers(drawn(scene, writer, walking(strider)))
    texts = {shape.text for shape in shapes.values()}
    assert {"mode: walk", "reference: held", "deviation 4.00", "most: left_knee, 100%", "kp x1.20"} <= texts
    assert {"fall risk: 31%", "goal: 5.00 m away"} <= texts
    np.testing.assert_allclose(shapes["goal/0"].points[:, :2], [[3, 4], [3, 4.4]])
    np.testing.assert_allclose(shapes["joints/1"].colors[[3, 9]], [RED, GREEN], atol=1e-6)
    assert np.abs(shapes["joints/1"].points).max() < 1  # wherever the robot has walked to
    np.testing.assert_allclose(np.diff(shapes["velocity/1"].points, axis=0), [[0, 0.5, 0]], atol=1e-9)
    threshold = shapes["latent/1"]
    for deviation in (0.99, 1.01):
        shapes = read_markers(drawn(scene, writer, walking(strider, deviation)))
        inside = np.linalg.norm(shapes["latent/3"].position - threshold.position) < threshold.size[0] / 2
        assert inside == (deviation < 1)


def test_rviz_is_set_to_the_monitors_topics():
    markers, description, _ = CONFIGURATION["Displays"]
    assert markers["Topic"]["Value"] == topics.MARKERS.name
    assert description["Description Topic"]["Value"] == topics.ROBOT_DESCRIPTION.name
    tools = {tool["Class"]: tool for tool in CONFIGURATION["Tools"]}
    assert tools["rviz_default_plugins/SetGoal"]["Topic"]["Value"] == topics.GOAL_POSE.name


@pytest.mark.parametrize("robot", ["strider", "unitree_g1", "berkeley_humanoid"])
def test_the_frames_are_those_of_the_published_description(robot):
    profile = profile_or_skip(robot)
    scene, position = Scene(profile), np.random.default_rng(0).uniform(-0.4, 0.4, len(profile.joint_names))
    model = pin.buildModelFromXML(scene.skeleton.urdf())
    q, data = np.zeros(model.nv), model.createData()
    q[[model.joints[model.getJointId(name)].idx_v for name in profile.joint_names]] = position
    pin.framesForwardKinematics(model, data, pin.integrate(model, pin.neutral(model), q))
    frames = Frames(profile, scene, "odom", profile.file.base_link, links=True)
    _, base, *links = frames.transforms(0, walking(profile).base, position)
    links = [link for link in links if link.child_frame_id != profile.imu_frame]
    assert (base.header.frame_id, base.transform.translation.x) == ("odom", 30)
    assert len(links) + 1 == sum(frame.type == pin.FrameType.BODY for frame in model.frames)
    places = []
    for link in links:
        at, turn = link.transform.translation, link.transform.rotation
        sent = pin.XYZQUATToSE3(np.array([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]))
        assert sent.isApprox(data.oMf[model.getFrameId(link.child_frame_id, pin.FrameType.BODY)], 1e-5)
        places.append(sent.translation)
    feet = Kinematics(profile).legs(position[None], 0 * position[None], np.zeros((1, 3))).position_b[0]
    assert np.linalg.norm(np.array(places)[:, None] - feet, axis=2).min(axis=0).max() < 1e-6


def test_the_frames_leave_the_links_to_another_publisher_and_take_the_users_names(tmp_path):
    profile = load_profile(
        edited_strider(tmp_path, "imu_link: base_link", "imu_link: base_link\nimu_position_m: [0, 0, 0.1]")
    )
    frames = Frames(profile, Scene(profile), "r1/odom", "r1/base", links=False)
    sent = frames.transforms(0, walking(profile).base, profile.default_pose)
    assert {each.child_frame_id: each.header.frame_id for each in sent} == {
        "biped_view": "r1/odom", "r1/base": "r1/odom", "base_link": "r1/base", "base_link_imu": "r1/base",
    }  # fmt: skip
    assert sent[-1].transform.translation.z == 0.1


def test_the_shipped_camera_shows_29_joints_in_letters_that_can_be_read():
    profile, view = profile_or_skip("unitree_g1_29"), CONFIGURATION["Views"]["Current"]
    readings = walking(profile)
    readings.temperatures = Temperatures(np.full((1, 29), 70.0), np.eye(29)[:1])
    labels = [shape for shape in Scene(profile).draw(readings) if shape.text]
    half_m = view["Distance"] * np.tan(np.pi / 8)  # beside its panel, rviz's view is 1120 by 810 pixels
    assert min(shape.size[2] for shape in labels) * 405 / half_m > 15
    assert 0.85 < max(abs(shape.position[2] - view["Focal Point"]["Z"]) for shape in labels) / half_m < 0.95
    assert 0.8 < max(np.hypot(*shape.position[:2]) for shape in labels) / (half_m * 1120 / 810) < 0.95
    assert [shape.color for shape in labels if shape.text == "70 C"].count(RED) == 1


def test_only_the_pages_own_origin_may_connect(strider):
    import viser
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    from biped_adapt.display.web_page import WebPage

    page = WebPage(strider, 0)
    try:
        assert page.url.startswith("http://127.0.0.1:")
        options = {"subprotocols": [f"viser-v{viser.__version__}"], "proxy": None, "max_size": None}
        with connect(page.url.replace("http", "ws"), origin=page.url, **options) as own:
            assert own.recv(60)
        with pytest.raises(InvalidStatus, match="403"):
            connect(page.url.replace("http", "ws"), origin="http://elsewhere.example", **options)
    finally:
        page.close()
