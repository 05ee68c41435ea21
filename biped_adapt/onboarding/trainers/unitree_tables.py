"""What Unitree's deployment files leave to a motor table, or keep in a file of their own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.drivers.unitree.table import MotorTable, fitting_table
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import numbers
from biped_adapt.onboarding.survey import Survey

_SEARCHED_FOLDERS = 6  # above a policy's deploy.yaml, in which to look for config/


def find_state_machine_file(deploy: Path) -> Path | None:
    """unitree_rl_lab's config/config.yaml, which has the gains of the states around the walk."""
    for folder in deploy.absolute().parents[:_SEARCHED_FOLDERS]:
        path = folder / "config.yaml"
        if folder.name == "config" and path.is_file() and "FSM" in read_mapping(path)[0]:
            return path
    return None


def add_standing_gains(draft: Draft, states: Mapping[str, Any]) -> None:
    """Adds the gains of the states `Passive` and `FixStand`. Those that equal a profile's default are left out."""
    passive_kd = numbers(states["Passive"]["kd"])
    stand_kp = numbers(states["FixStand"]["kp"])
    stand_kd = numbers(states["FixStand"]["kd"])
    for row in draft.joints:
        slot = draft.slots[row["name"]]
        row["passive_kd"] = passive_kd[slot] or TODO
        if stand_kp[slot] not in (0, row["kp"]):
            row["stand_kp"] = stand_kp[slot]
        if stand_kd[slot] not in (0, row["passive_kd"]):
            row["stand_kd"] = stand_kd[slot]


def matching_table(draft: Draft, robot: Survey) -> MotorTable | None:
    """The table that has each of the export's motors in the same slot. Other robots use some of the same names."""
    table = fitting_table(robot.parents)
    if table is None or not draft.slots:
        return None
    slots = {motor.name: motor.slot for motor in table.motors}
    return table if draft.slots.items() <= slots.items() else None


def place_imu(draft: Draft, robot: Survey, table: MotorTable | None, imu_type: str | None = None) -> None:
    """`imu_type` is a word in the name of the IMU's link, such as torso. It outranks a table that differs."""
    if table is not None and (not imu_type or imu_type in table.imu.link):
        # A description without the torso has it fixed to the base, with the same origin.
        link = table.imu.link if table.imu.link in robot.links else robot.base_link
        draft.robot |= {"imu_link": link, "imu_position_m": list(table.imu.position_m)}
        draft.hints["imu_link"] = "from the motor table of this robot"
    elif imu_type:
        named = [link for link in robot.links if imu_type in link.lower()]
        draft.robot["imu_link"] = min(named, key=len, default=TODO)
        draft.hints["imu_link"] = f"imu_type says that it is on the {imu_type}"


def stiffen_joints_outside_policy(draft: Draft, table: MotorTable | None) -> None:
    """A joint that keeps a fixed pose gets the motor table's gains, where those are stiffer than the export's."""
    if table is None:
        return
    motors = {motor.name: motor for motor in table.motors}
    for row in draft.joints:
        motor = motors.get(row["name"])
        is_outside_policy = row["name"] not in draft.slots
        if is_outside_policy and motor is not None and motor.kp > row["kp"]:
            row |= {"kp": motor.kp, "kd": motor.kd}
            draft.hints["joints.kp"] = "some held joints have the motor table's stiffer gains"
