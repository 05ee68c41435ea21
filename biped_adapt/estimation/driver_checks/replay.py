"""Runs the estimator on a driver's messages, to see what the running stack would make of them."""

from collections.abc import Iterator

from biped_adapt.estimation.driver_checks.finding import Finding
from biped_adapt.estimation.driver_checks.stream import Stream
from biped_adapt.estimation.estimator import StateEstimator
from biped_adapt.estimation.health import DOWN
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Sensors


def check_health(joints: Stream, imu: Stream, profile: Profile) -> Finding:
    """Fails at the first ailment of a sensor. A robot that lies or sits during the check is no fault of the driver."""
    estimator = StateEstimator(profile)
    for sensors in _blocks(joints, imu, profile.period):
        estimator.step(sensors)
        ailment = estimator.health.ailment()
        if ailment is not None and ailment.sensor != DOWN:
            return Finding("health", "FAIL", ailment.text, "the stack would refuse to stand")
    return Finding("health", "ok", "the sensors agree with each other, as far as this motion shows")


def _blocks(joints: Stream, imu: Stream, period_s: float) -> Iterator[Sensors]:
    """The blocks that the two streams make if their messages come in the order of their stamps."""
    blocks = SensorBlocks(period_s)
    messages = []
    for stream, add in ((imu, blocks.add_imu), (joints, blocks.add_joints)):
        for stamp, values in zip(stream.stamps, stream.values, strict=True):
            messages.append((stamp, add, values.ravel()))
    messages.sort(key=lambda message: message[0])

    for stamp, add, values in messages:
        add(round(stamp * 1e9), values)
        block = blocks.take()
        if block is not None:
            _, sensors, _ = block
            yield sensors
