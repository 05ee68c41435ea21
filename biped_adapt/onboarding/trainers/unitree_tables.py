"""What Unitree's deployment files leave to a motor table, or keep in a file of their own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from biped_adapt.core.userfile import TODO, read_mapping
from biped_adapt.drivers.unitree.table import MotorTable, fitting_table
from biped_adapt.onboarding.draft import Draft
from biped_adapt.onboarding.parts import numbers
from biped_adapt.onboarding.survey import Survey

_LEVELS = 6  # from config/ down to a policy's deploy.yaml


def find_states(deploy: Path) -> Path | None:
    """unitree_rl_lab's config.yaml, which has the gains of the states around the walk."""
    files = (folder / "config.yaml" for folder in deploy.absolute().parents[:_LEVELS] if folder.name == "config")
    return next((path for path in files if path.is_file() and "FSM" in read_mapping(path)[0]), None)


def add_standing_gains(draft: Draft, states: Mapping[str, Any]) -> None:
    """Those that differ from the policy's."""
    passive, kp, kd = map(numbers, (states["Passive"]["kd"], states["FixStand"]["kp"], states["FixStand"]["kd"]))
    for row in draft.joints:
        slot = draft.slots[row["name"]]
        row["passive_kd"] = passive[slot] or TODO
        for key, value, otherwise in (("stand_kp", kp[slot], "kp"), ("stand_kd", kd[slot], "passive_kd")):
            row |= {key: value} if value not in (0, row[otherwise]) else {}


def own_table(draft: Draft, robot: Survey) -> MotorTable | None:
    """The table that has each of the export's motors in the same slot. Other robots use some of the same names."""
    table = fitting_table(robot.parents)
    if table is None or not draft.slots:
        return None
    slots = {motor.name: motor.slot for motor in table.motors}
    return table if draft.slots.items() <= slots.items() else None


def place_imu(draft: Draft, robot: Survey, table: MotorTable | None, imu_type: str | None) -> None:
    """A description without the torso has it fixed to the base, with the same origin."""
    if table is not None and (imu_type or "") in table.imu.link:
        link = table.imu.link if table.imu.link in robot.links else robot.base_link
        draft.robot |= {"imu_link": link, "imu_position_m": list(table.imu.position_m)}
        draft.hints["imu_link"] = "from the motor table of this robot"
    elif imu_type:
        named = [link for link in robot.links if imu_type in link.lower()]
        draft.robot["imu_link"] = min(named, key=len, default=TODO)
        draft.hints["imu_link"] = f"imu_type says that it is on the {imu_type}"


def stiffen_held_joints(draft: Draft, table: MotorTable | None) -> None:
    """Where the driver would hold a joint more firmly than the vendor's file does, it has a reason."""
    motors = {motor.name: motor for motor in table.motors} if table else {}
    for row in draft.joints:
        if row["name"] not in draft.slots and (motor := motors.get(row["name"])) and motor.kp > row["kp"]:
            row |= {"kp": motor.kp, "kd": motor.kd}
            draft.hints["joints.kp"] = "some held joints have the motor table's stiffer gains"
