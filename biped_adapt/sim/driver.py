"""One simulated robot that behaves as the driver contract asks of hardware."""

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.motors.joint_pd import damping
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import WATCHDOG_S
from biped_adapt.robot.signals import MotorCommand, Sensors
from biped_adapt.sim.gantry import Gantry
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensors import SensorModel


def check_control(scenario: Scenario, control: str) -> None:
    if scenario.delay_s and control != "impedance":
        raise BipedAdaptError("delay_s delays joint targets, which a driver only gets with --control impedance")


class SimulatedDriver:
    """It starts in a gantry. Like a real driver, it damps the joints when commands stop coming."""

    def __init__(self, profile: Profile, scenario: Scenario, seed: int, sample_period: float) -> None:
        self.plant = Plant(profile, [scenario], [seed], sample_period)
        self._scenario = scenario
        self._sensors = SensorModel(self.plant, [seed])
        self._gantry = Gantry(self.plant)
        self._damping = damping(profile)
        self._command = self._damping
        self._silence_s = WATCHDOG_S  # since the last command
        self.truth = self.plant.observe()

    @property
    def timed_out(self) -> bool:
        """Whether the watchdog is damping the joints."""
        return self._silence_s >= WATCHDOG_S - 1e-9

    def command(self, command: MotorCommand) -> None:
        self._command = command
        self._silence_s = 0.0

    def follow(self, mode: str) -> None:
        """The gantry lets go on `walk`, and takes the robot back on `passive`."""
        if mode == Mode.WALK:
            self._gantry.holding = False
        elif mode == Mode.PASSIVE and not self._gantry.holding:
            self._gantry.holding = True
            self.plant.reset(0, self._scenario)
            self._sensors.restart(0)
            self.truth = self.plant.observe()

    def step(self) -> Sensors:
        """Advance by one sample."""
        if self._gantry.holding:
            self.plant.restart_clock(0)
        command = self._damping if self.timed_out else self._command
        self.truth = self.plant.step(command, 1, self._gantry.step(self.truth))
        self._silence_s += self.plant.sample_period
        return self._sensors.measure(self.truth)
