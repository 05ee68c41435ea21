"""The bytes, the clock and the tables of Unitree's protocol."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from biped_adapt.core.errors import BadMessage, BipedAdaptError
from biped_adapt.core.resources import find_config
from biped_adapt.core.userfile import read_yaml
from biped_adapt.drivers.unitree.link import idl_type, serialized_type
from biped_adapt.drivers.unitree.messages import FAMILIES, Record, checksum
from biped_adapt.drivers.unitree.remote import BUTTONS, read_remote
from biped_adapt.drivers.unitree.states import States
from biped_adapt.drivers.unitree.table import MotorTable, fitting_table, load_table
from biped_adapt.drivers.unitree.tick import TickClock
from test.drivers.bench import strider_table
from test.helpers import profile_or_skip

KINDS = [kind for family in FAMILIES.values() for kind in (family.state, family.command)]


def shipped(name):
    return read_yaml(find_config("motor_table", name), MotorTable)


@given(st.lists(st.integers(0, 2**32 - 1), min_size=2, max_size=9))
def test_the_checksum_is_the_long_division_of_all_words_but_the_last(words):
    remainder = 0xFFFFFFFF
    for word in words[:-1]:
        remainder ^= word
        for _ in range(32):
            remainder = remainder << 1 ^ (0x104C11DB7 if remainder >> 31 else 0)
    assert checksum(np.array(words, "<u4").view(np.uint8)) == remainder


def test_the_structs_have_the_vendors_sizes():
    assert [kind.itemsize for kind in KINDS] == [2092, 1004, 1180, 812]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.metadata["name"])
def test_a_record_is_what_a_generic_serializer_reads_and_writes_in_any_encoding(kind):
    motors, record = next(name for name in kind.names if name.startswith("motor")), Record(kind)
    record.fields[motors]["q"] = angles = np.arange(kind[motors].shape[0]) / 4
    record.fields[motors]["mode"] = 10
    generic = idl_type(kind).deserialize(data := record.write())
    assert [motor.q for motor in getattr(generic, motors)] == angles.tolist() and generic.serialize() == data
    (copy := Record(kind)).read(serialized_type(kind).deserialize(generic.serialize(use_version_2=True)).data)
    assert copy.intact and copy.write() == data
    with pytest.raises(BadMessage, match="cut short"):
        copy.read(data[:-8])


def test_the_remote_reads_as_a_ros_gamepad():
    axes, buttons = read_remote(bytes([0x55, 0x51, 0x20, 0x10]) + struct.pack("<5f", -0.5, 0.25, 0, 9, 1) + bytes(16))
    assert axes == [0.5, 1, -0.25, 0] and [name for name, down in zip(BUTTONS, buttons, strict=True) if down] == [
        "L2",
        "Up",
    ]


def test_stamps_follow_the_tick_across_its_wrap_whatever_the_hosts_pace():
    clock, ticks = TickClock(epoch=10**18), [2**32 - 4, 2**32 - 2, 0, 0, 2, 1, 4]
    stamps = [clock.stamp(tick, 10**9 * index + 1) for index, tick in enumerate(ticks)]
    assert [stamp and (stamp - 10**18) // 10**6 for stamp in stamps] == [0, 2, 4, None, 6, None, 8]


def test_the_hosts_clock_stands_in_for_a_tick_that_is_zero_or_starts_again():
    clock = TickClock()
    assert [clock.stamp(0, now) for now in (50, 70)] == [50, 70] and not clock.ticking
    assert (
        clock.stamp(90_000, 80) == 80 and clock.stamp(3, 10**9) == 10**9 and clock.stamp(4, 2 * 10**9) == 10**9 + 10**6
    )


def test_a_missing_crc_counts_only_once_one_was_right(tmp_path, strider):
    table = load_table(strider, strider_table(tmp_path, strider))
    states, good = States(table, strider), Record(table.family.state).write()
    none, wrong = good[:-4] + bytes(4), good[:-1] + b"\x01"
    assert [bool(states.read(data, at * 10**7)) for at, data in enumerate((none, wrong, good, none))] == [1, 0, 1, 0]
    assert states.bad_crcs == 2 and States(table, strider, check_crc=False).read(wrong, 1)


def test_a_sample_has_the_newest_gyro_and_the_mean_force_of_the_states_since_the_last(tmp_path, strider):
    table = load_table(strider, strider_table(tmp_path, strider))
    states, record = States(table, strider), Record(table.family.state)
    for tick, value in ((2, 0.0), (3, 30.0), (4, 10.0)):
        record.fields["tick"], imu = tick, record.fields["imu_state"]
        imu["gyroscope"] = imu["accelerometer"] = value
        sample = states.read(record.write(), tick)
    assert sample.imu[1].tolist() == [10] * 3 and sample.imu[2].tolist() == [20] * 3


def test_the_batterys_message_is_what_a_generic_serializer_reads():
    record = Record(kind := FAMILIES["unitree_hg"].battery)
    record.fields["soc"], record.fields["reserve"] = 41, [1, 2, 3]
    generic = idl_type(kind).deserialize(data := record.serialize())
    assert generic.soc == 41 and generic.serialize() == data


def test_an_imu_on_a_turned_torso_is_given_in_the_axes_of_the_base():
    profile = profile_or_skip("unitree_h1")
    table, base = load_table(profile), Rotation.from_rotvec([0.2, -0.1, 0.7])
    record, waist, spin_b = Record(table.family.state), Rotation.from_euler("z", 0.4), np.array([0.1, 0.2, 0.3])
    record.fields["motor_state"]["q"][6], record.fields["motor_state"]["dq"][6] = 0.4, 2.0
    imu = record.fields["imu_state"]
    imu["quaternion"] = np.roll((base * waist).as_quat(), 1)
    imu["gyroscope"] = waist.inv().apply(spin_b) + np.array([0, 0, 2.0])
    imu["accelerometer"] = (base * waist).inv().apply([0, 0, 9.8])
    expected = np.r_[np.roll(base.as_quat(), 1), spin_b, base.inv().apply([0, 0, 9.8])]
    np.testing.assert_allclose(np.concatenate(States(table, profile).read(record.write(), 1).imu), expected, atol=1e-5)


@pytest.mark.parametrize(("robot", "name"), [("unitree_g1", "g1"), ("unitree_g1_29", "g1"), ("unitree_h1", "h1")])
def test_each_shipped_profile_finds_its_table_and_has_the_imu_where_that_says(robot, name):
    profile = profile_or_skip(robot)
    assert load_table(profile) == shipped(name) and profile.file.imu_position_m == shipped(name).imu.position_m


def test_robots_with_the_same_joint_names_are_told_apart_by_their_hips(strider):
    def chain(*parts):
        names = [f"left_hip_{part}_joint" for part in parts]
        return dict(zip(names, [None, *names], strict=False))

    assert fitting_table(chain("pitch", "roll", "yaw")) == shipped("g1")
    assert fitting_table(chain("yaw", "pitch", "roll") | {"a_finger": None}) == shipped("h1_2")
    with pytest.raises(BipedAdaptError, match="strider has the joints of none of g1, h1, h1_2"):
        load_table(strider)
    with pytest.raises(BipedAdaptError, match="is for another robot"):
        load_table(profile_or_skip("unitree_g1"), "h1_2")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("slot: 3", "slot: 20", "slot 20 is listed twice"),
        ("slot: 3", "slot: 35", "has the slots 0 to 34"),
        ("name: neck", "name: left_knee", "motor left_knee is listed twice"),
        ("name: left_knee", "name: knee", "has no motor 'left_knee'"),
        ("- 95", "- 130", "warm_c the lower"),
        ("unitree_hg", "unitree_go", "has the slots 0 to 19"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, strider, old, new, cause):
    path = strider_table(tmp_path, strider)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(BipedAdaptError, match=cause):
        load_table(strider, path)
