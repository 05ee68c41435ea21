"""The mode `stand` before a simulated walk, as on a robot. Only there can the calibration find the gyro's yaw bias."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.estimation.stage import Estimation
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import simulated_robots
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory, MotorCommand
from biped_adapt.sim.gantry import Gantry
from biped_adapt.sim.plant import Plant, Truth


def calibrations_after_standing(
    profile: Profile, episodes: Sequence[Episode], duration_s: float, known: Sequence[Memory] = ()
) -> list[Memory]:
    """What the calibration knows of each robot once it has stood in a gantry, with the sensors of its walk."""
    plant, sensors = simulated_robots(profile, episodes)
    gantry = Gantry(plant)
    estimation = Estimation(profile)
    calibrator = Calibrator(profile, start=known)
    batch = len(episodes)
    estimation.reset(batch)
    calibrator.reset(batch)

    command = _standing_command(profile, batch)
    is_walking = np.zeros(batch, bool)
    truth = plant.observe()
    for index in range(round(duration_s / profile.period)):
        measured = sensors.measure(truth)
        estimation.follower.step(calibrator.compensation)
        state = estimation.step(index * profile.period, measured)
        if index > 0:  # the first step ends no period
            calibrator.step(estimation.motion(measured, state), command, is_walking, state.heat)
        truth = _one_period_in_gantry(plant, gantry, command, truth)
    return [calibrator.memory(row) for row in range(batch)]


def _standing_command(profile: Profile, batch: int) -> MotorCommand:
    zeros = np.zeros((batch, len(profile.joint_names)))
    return MotorCommand(
        position=np.tile(profile.default_pose, (batch, 1)),
        velocity=zeros,
        effort=zeros,
        kp=np.tile(profile.stand_kp, (batch, 1)),
        kd=np.tile(profile.stand_kd, (batch, 1)),
    )


def _one_period_in_gantry(plant: Plant, gantry: Gantry, command: MotorCommand, truth: Truth) -> Truth:
    """The gantry's spring is stiff, so it is updated with every sample."""
    samples = []
    for _ in range(round(plant.profile.period / plant.sample_period)):
        truth = plant.step(command, 1, gantry.step(truth))
        samples.append(vars(truth).values())
    return Truth(*(np.concatenate(parts, axis=1) for parts in zip(*samples, strict=True)))
