"""Adaptation in a control loop without ROS. Replace the robot and the policy with your own.

python examples/plain_loop.py
"""

from typing import Any

import numpy as np
import onnxruntime
from scipy.spatial.transform import Rotation

from biped_adapt import Adapted, Adapter
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.sim.catalog import load_scenario
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.sensors import SensorModel

PROFILE = load_profile("strider")


class Robot:
    """A worn strider in simulation. It stands in for your hardware, and is built from the package's internals."""

    def __init__(self) -> None:
        self._plant = Plant(PROFILE, [load_scenario("worn", PROFILE)], [0])
        self._sensors = SensorModel(self._plant, [0])
        self.truth = self._plant.observe()

    def read(self) -> dict[str, Any]:
        """A row for each sample since the last read."""
        now = self._sensors.measure(self.truth)
        joints = {"position": now.position[0], "velocity": now.velocity[0], "effort": now.effort[0]}
        return joints | {"orientation": now.orientation[0], "gyro": now.gyro[0], "acceleration": now.specific_force[0]}

    def write(self, target: np.ndarray, kp: np.ndarray, kd: np.ndarray, effort: np.ndarray) -> None:
        """Holds the command for one period."""
        zeros = np.zeros((1, len(target)))
        self.truth = self._plant.step(MotorCommand(target[None], zeros, effort[None], kp[None], kd[None]), 10)


class Policy:
    """strider's, as its own deployment script would run it."""

    def __init__(self) -> None:
        self._session = onnxruntime.InferenceSession(PROFILE.policy_path)
        self._action = np.zeros(12)
        self._phase = 0.0
        self._scales = [np.array(term.scale) for term in PROFILE.file.policy.observation]

    def __call__(self, seen: Adapted) -> np.ndarray:
        gravity = Rotation.from_quat(np.roll(seen.orientation, -1)).inv().apply([0, 0, -1])
        joints = seen.position - PROFILE.default_pose, seen.velocity
        terms = seen.gyro, gravity, seen.command, *joints, self._action, np.sin(self._phase), np.cos(self._phase)
        observation = np.concatenate([scale * term for scale, term in zip(self._scales, terms, strict=True)])
        self._action = self._session.run(None, {"obs": observation[None].astype(np.float32)})[0][0]
        self._phase += 2 * np.pi * PROFILE.period / PROFILE.stride
        return PROFILE.default_pose + 0.25 * self._action


def walk(adapt: str) -> None:
    robot = Robot()
    policy = Policy()
    speeds = []

    adapter = Adapter("strider", adapt)
    targets = None
    for _ in range(round(8 / adapter.period)):
        adapted = adapter.step(**robot.read(), command=[0.5, 0.0, 0.0], targets=targets)
        targets = policy(adapted) + adapted.offset
        robot.write(targets, adapted.kp, adapted.kd, adapted.effort)
        speeds.append(robot.truth.planar_velocity()[0, 0])

    print(f"adapt {adapt}: {np.mean(speeds[-120:]):.3f} m/s for 0.5 wanted, deviation {adapted.deviation:.2f}")
    for finding in adapter.findings:
        print(f"  {finding}")


if __name__ == "__main__":
    walk("off")
    walk("both")
