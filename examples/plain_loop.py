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
COMMAND = [0.5, 0.0, 0.0]  # vx and vy in m/s, and the yaw rate in rad/s
WALK_S = 8
SAMPLES_PER_STEP = 10  # the sensors run at 500 Hz, and the policy at 50 Hz
ACTION_SCALE_RAD = 0.25
SCORED_STEPS = 120  # the speed is averaged over this many steps at the end


class Robot:
    """A worn strider in simulation. It stands in for your hardware, and is built from the package's internals."""

    def __init__(self) -> None:
        self._plant = Plant(PROFILE, [load_scenario("worn", PROFILE)], [0])  # one robot, with the seed 0
        self._sensors = SensorModel(self._plant, [0])
        self.truth = self._plant.observe()

    def read(self) -> dict[str, Any]:
        """A row for each sample since the last read."""
        samples = self._sensors.measure(self.truth)
        return {
            "position": samples.position[0],
            "velocity": samples.velocity[0],
            "effort": samples.effort[0],
            "orientation": samples.orientation[0],
            "gyro": samples.gyro[0],
            "acceleration": samples.specific_force[0],
        }

    def write(self, target: np.ndarray, kp: np.ndarray, kd: np.ndarray, effort: np.ndarray) -> None:
        """Applies the command for one period of the policy."""
        zeros = np.zeros((1, len(target)))
        command = MotorCommand(target[None], zeros, effort[None], kp[None], kd[None])
        self.truth = self._plant.step(command, SAMPLES_PER_STEP)


class Policy:
    """strider's, as its own deployment script would run it."""

    def __init__(self) -> None:
        self._session = onnxruntime.InferenceSession(PROFILE.policy_path)
        self._action = np.zeros(len(PROFILE.joint_names))
        self._phase = 0.0
        self._scales = [np.array(term.scale) for term in PROFILE.file.policy.observation]

    def __call__(self, adapted: Adapted) -> np.ndarray:
        """The joints' targets. It reads the adapter's corrected sensors and command, and not the raw ones."""
        base_rotation = Rotation.from_quat(np.roll(adapted.orientation, -1))  # SciPy has w last
        terms = [
            adapted.gyro,
            base_rotation.inv().apply([0, 0, -1]),  # gravity, in the base's frame
            adapted.command,
            adapted.position - PROFILE.default_pose,
            adapted.velocity,
            self._action,
            np.sin(self._phase),
            np.cos(self._phase),
        ]
        observation = np.concatenate([scale * term for scale, term in zip(self._scales, terms, strict=True)])

        self._action = self._session.run(None, {"obs": observation[None].astype(np.float32)})[0][0]
        self._phase += 2 * np.pi * PROFILE.period / PROFILE.stride
        return PROFILE.default_pose + ACTION_SCALE_RAD * self._action


def walk(adapt: str) -> None:
    robot = Robot()
    policy = Policy()
    speeds = []

    adapter = Adapter("strider", adapt)
    targets = None
    for _ in range(round(WALK_S / adapter.period)):
        adapted = adapter.step(**robot.read(), command=COMMAND, targets=targets)
        targets = policy(adapted) + adapted.offset
        robot.write(targets, adapted.kp, adapted.kd, adapted.effort)
        speeds.append(robot.truth.planar_velocity()[0, 0])

    speed = np.mean(speeds[-SCORED_STEPS:])
    print(f"adapt {adapt}: {speed:.3f} m/s for {COMMAND[0]} wanted, deviation {adapted.deviation:.2f}")
    for finding in adapter.findings:
        print(f"  {finding}")


if __name__ == "__main__":
    walk("off")
    walk("both")
