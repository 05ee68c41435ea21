"""The driver, the simulated firmware and the stack's stages, joined by function calls in place of DDS."""

import numpy as np
import yaml

from biped_adapt.drivers.unitree.driver import Driver
from biped_adapt.drivers.unitree.firmware import Firmware
from biped_adapt.drivers.unitree.messages import Record
from biped_adapt.drivers.unitree.states import States
from biped_adapt.operator.gamepad import load_mapping
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.sim.scenario import NOMINAL
from test.rig import STEP_NS, Stages


def strider_table(folder, profile):
    """With the slots backwards, and one motor that the profile lacks."""
    motors = [{"name": name, "slot": 20 - index, "kp": 50, "kd": 1} for index, name in enumerate(profile.joint_names)]
    table = {"messages": "unitree_hg", "imu": {"link": "base_link"}, "warm_c": [65, 95], "hot_c": [85, 120]}
    neck = {"name": "neck", "slot": 3, "kp": 20, "kd": 0.5, "hold_rad": 0.3, "absent_in": [4]}
    (path := folder / "table.yaml").write_text(yaml.dump(table | {"motors": [*motors, neck]}))
    return path


class Bench(Stages):
    def __init__(self, profile, table, body=None, machine=5, released=True, step_ns=STEP_NS):
        super().__init__(profile, NOMINAL, impedance=True)
        self.step_ns, self.driver = step_ns, SimulatedDriver(body or profile, NOMINAL, 0, step_ns * 1e-9)
        self.stamps, self.buttons = [], []
        self.firmware, self.sent, self.now = Firmware(table, body or profile, 2**32 - 100, machine), [], 0.0
        self.unitree, self.table = Driver(States(table, profile), self._send), table
        self.firmware.factory_active, self.answering = not released, True
        self._joints = JointCodec("", table.names)

    def _send(self, data):
        self.sent.append(data)
        self.firmware.hear(data)

    def last_sent(self):
        (record := Record(self.table.family.command)).read(self.sent[-1])
        return record.fields["motor_cmd"]

    def rehearse(self, **changes):
        self.firmware.params = self.firmware.params.model_copy(update=changes)

    def sample(self, tamper):
        unitree, self.now = self.unitree, self.now + self.step_ns * 1e-9
        if self.command is not None and self.answering:
            unitree.command(np.vstack([self.command, self.gains]), self.now)
        self.command = None
        self.driver.follow(self.mode)
        self.driver.command(self.firmware.command)
        state = self.firmware.state(self.driver.step())
        sample, remote = unitree.receive(state, self.now) if self.firmware.params.linked else (None, None)
        if remote is not None:
            self.acting.commands.hear_sticks(_GAMEPAD.sticks(*remote))
            self.buttons.append(remote[1])
        if battery := self.firmware.battery_state():
            unitree.receive_battery(battery, self.now)
        unitree.watch(self.now)
        for request in unitree.factory.requests(self.now):
            unitree.factory.hear(request, 0, self.firmware.answer(request))
        self.modes.objection = unitree.objection(self.now)
        if sample is None:
            return [], []
        self.stamps.append(sample.stamp)
        return [self._joints.write(sample.stamp, *sample.joints)], [_IMU.write(sample.stamp, *sample.imu)]

    @property
    def damped(self):
        return not self.firmware.command.kp.any()


_IMU, _GAMEPAD = ImuCodec(), load_mapping("unitree")
