"""A scenario says how a simulated robot and its surroundings differ from the robot's description."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, NonNegativeFloat, PositiveFloat, Tag, model_validator

from biped_adapt.core.userfile import Section
from biped_adapt.robot.profile import Vector
from biped_adapt.sim.actuator_network import ActuatorNetwork

MAX_DELAY_S = 0.1  # the length of the plant's delay lines
MAX_JITTER_S = 0.01
MAX_STRETCH_M = 20.0  # the furthest from the origin that a stretch or a flight may start
SCENARIO_VERSION = 2  # which only adds keys to version 1

Delay = Annotated[float, Field(ge=0, le=MAX_DELAY_S)]
Scale = Annotated[float, Field(gt=0, le=10)]
Degrees = Annotated[float, Field(ge=-45, le=45)]
Share = Annotated[float, Field(ge=0, le=1)]
Shift = Annotated[float, Field(ge=-1, le=1)]
HandLoad = Annotated[float, Field(ge=0, le=50)]
HandLoads = Annotated[
    Annotated[HandLoad, Tag("number")] | Annotated[dict[str, HandLoad], Tag("by side")],
    Discriminator(lambda value: "by side" if isinstance(value, dict) else "number"),
]
SensorSet = Literal["realistic", "clean"]
OrientationFilter = Literal["complementary", "vqf", "exact", "none"]


class Estimate(Section):
    value: float
    interval: tuple[float, float]  # 90%


class Identified(Section):
    """How sure `identify` was of a twin. The simulator does not read it."""

    walked_s: float
    estimates: dict[str, Estimate]
    undetermined: list[str] = []


class Stretch(Section):
    """The ground from a distance along world x until the next stretch. The robot starts on level ground."""

    from_m: Annotated[float, Field(ge=0.5, le=MAX_STRETCH_M)]
    slope_deg: Degrees = 0.0
    cross_slope_deg: Degrees = 0.0
    roughness_m: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    step_m: Annotated[float, Field(ge=0, le=0.5)] = 0.0


class Landscape(Section):
    """Random ground in every direction. The robot starts on a level patch."""

    seed: Annotated[int, Field(ge=0)] = 0
    slope_deg: Annotated[float, Field(ge=0, le=45)] = 0.0  # at its steepest
    roughness_m: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    step_m: Annotated[float, Field(ge=0, le=0.5)] = 0.0


class Flight(Section):
    """Stairs across the way, from a distance along world x. Beyond the last step the ground stays at its height."""

    from_m: Annotated[float, Field(ge=0.5, le=MAX_STRETCH_M)]
    steps: Annotated[int, Field(ge=1, le=30)]
    rise_m: Annotated[float, Field(ge=-0.5, le=0.5)]  # of each step; below zero they lead down
    tread_m: Annotated[float, Field(ge=0.1, le=5)] = 0.3

    @property
    def last_edge_m(self) -> float:
        return self.from_m + (self.steps - 1) * self.tread_m


class MapEffects(Section):
    """The flaws of the elevation map, for a policy that sees. What is left out comes from the set of sensors."""

    perfect_map: bool = False
    map_height_m: Annotated[float, Field(ge=-1, le=1)] | None = None
    map_shift_m: tuple[Shift, Shift] | None = None
    map_drift_m: Annotated[float, Field(ge=0, le=1)] | None = None
    map_tilt_deg: tuple[Degrees, Degrees] | None = None
    map_yaw_deg: Degrees | None = None
    map_delay_s: Annotated[float, Field(ge=0, le=5)] | None = None
    map_period_s: Annotated[float, Field(ge=0.02, le=5)] | None = None
    map_noise_m: Annotated[float, Field(ge=0, le=1)] | None = None
    map_outlier_fraction: Share | None = None
    map_hole_fraction: Share | None = None
    map_blur_m: Annotated[float, Field(ge=0, le=1)] | None = None
    map_lost_s: NonNegativeFloat | None = None


class SensorEffects(MapEffects):
    """What a robot's sensors are like, from the start of its walk. What is left out comes from the set in `sensors`."""

    sensors: SensorSet = "realistic"
    orientation_filter: OrientationFilter | None = None
    orientation_gain_per_s: Annotated[float, Field(ge=0, le=20)] | None = None
    accelerometer_vibration_m_s2: Annotated[float, Field(ge=0, le=50)] | None = None
    accelerometer_scale_error: Share | None = None
    accelerometer_offset_m_s2: Annotated[float, Field(ge=0, le=5)] | None = None
    gyro_vibration_rad_s: Annotated[float, Field(ge=0, le=5)] | None = None
    gyro_offset_rad_s: Share | None = None
    imu_delay_s: Delay | None = None
    imu_half_rate: bool | None = None
    stamp_jitter_s: Annotated[float, Field(ge=0, le=MAX_JITTER_S)] | None = None
    encoder_step_rad: Annotated[float, Field(ge=0, le=0.1)] | None = None
    joint_flex_rad: Annotated[float, Field(ge=0, le=0.5)] | None = None
    reports_torque: bool | None = None
    torque_error_fraction: Share | None = None
    torque_noise_fraction: Share | None = None

    def given(self, keys: Iterable[str]) -> dict[str, Any]:
        """The values of those keys that are not left to the set of sensors."""
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}


class Scenario(SensorEffects):
    """One mismatch. The defaults are the nominal robot; `docs/files.md` explains each key."""

    version: Annotated[int, Field(ge=1, le=SCENARIO_VERSION)] = SCENARIO_VERSION
    onset_s: NonNegativeFloat = 0.0

    # Masses
    payload_fraction: Annotated[float, Field(ge=-0.5, le=2)] = 0.0
    payload_kg: Annotated[float, Field(ge=-50, le=200)] = 0.0
    payload_offset_m: Vector = (0.0, 0.0, 0.0)
    com_shift_m: Vector = (0.0, 0.0, 0.0)
    hand_payload_kg: HandLoads = 0.0
    put_down_s: PositiveFloat | None = None
    link_mass_scale: Scale = 1.0
    link_inertia_scale: Scale = 1.0

    # Motors and joints
    motor_strength: Scale = 1.0
    left_leg_strength: Scale = 1.0
    right_leg_strength: Scale = 1.0
    arm_strength: Scale = 1.0
    joint_strength: dict[str, Scale] = {}
    no_load_speed_rad_s: PositiveFloat | None = None
    armature_scale: Scale = 1.0
    joint_friction_fraction: Annotated[float, Field(ge=0, le=1)] = 0.0
    joint_friction_nm: dict[str, NonNegativeFloat] = {}
    joint_damping_s: NonNegativeFloat = 0.0
    backlash_rad: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    delay_s: Delay = 0.0
    loop_delay_s: Delay = 0.0
    torque_lag_s: NonNegativeFloat = 0.0
    actuator_network: ActuatorNetwork | None = None

    # Broken or miswired joints
    limp_joints: tuple[str, ...] = ()
    locked_joints: tuple[str, ...] = ()
    reversed_joints: tuple[str, ...] = ()
    swapped_joints: tuple[tuple[str, str], ...] = ()

    # Errors of the sensors, which unlike those in `SensorEffects` start at `onset_s`
    encoder_offset_rad: NonNegativeFloat = 0.0
    joint_encoder_offset_rad: dict[str, float] = {}
    imu_tilt_deg: tuple[Degrees, Degrees] = (0.0, 0.0)
    sensor_noise_scale: NonNegativeFloat = 1.0
    sensor_filter_s: NonNegativeFloat = 0.0
    gyro_bias_rad_s: Vector = (0.0, 0.0, 0.0)
    accelerometer_bias_m_s2: Vector = (0.0, 0.0, 0.0)

    # The ground
    ground_friction: PositiveFloat | None = None
    slope_deg: Degrees = 0.0
    ground_roughness_m: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    terrain: tuple[Stretch, ...] = ()
    landscape: Landscape | None = None
    stairs: Annotated[tuple[Flight, ...], Field(max_length=10)] = ()
    ground_softness_s: Annotated[float, Field(ge=0.01, le=0.5)] | None = None

    # Outside forces
    pull_fraction: Annotated[float, Field(ge=0, le=1)] = 0.0
    pull_direction_deg: float = 180.0
    wall: bool = False
    release_s: PositiveFloat | None = None
    push_speed_m_s: NonNegativeFloat = 0.0
    push_period_s: Annotated[float, Field(ge=0.1)] = 5.0
    gravity_m_s2: PositiveFloat | None = None

    timestep_s: Annotated[float, Field(ge=0.0001, le=0.005)] | None = None
    identified: Identified | None = None

    @model_validator(mode="after")
    def _times_are_possible(self) -> "Scenario":
        if self.onset_s and (self.slope_deg or self.ground_roughness_m or self.backlash_rad or self.timestep_s):
            raise ValueError("slope_deg, ground_roughness_m, backlash_rad and timestep_s cannot start at onset_s")
        for key in ("release_s", "put_down_s"):
            time_s = getattr(self, key)
            if time_s is not None and time_s <= self.onset_s:
                raise ValueError(f"{key} must be after onset_s")
        return self

    @model_validator(mode="after")
    def _has_one_ground(self) -> "Scenario":
        if self.terrain and (self.slope_deg or self.ground_roughness_m):
            raise ValueError("with a terrain, slope_deg and roughness_m belong in its stretches")
        if self.landscape and (self.terrain or self.slope_deg or self.ground_roughness_m):
            raise ValueError("a landscape is the whole ground: leave out terrain, slope_deg and ground_roughness_m")
        if self.stairs and (self.landscape or self.terrain or self.slope_deg or self.ground_roughness_m):
            raise ValueError("stairs stand on level ground: leave out landscape, terrain, slope_deg and the roughness")
        if any(later.from_m <= earlier.last_edge_m for earlier, later in pairwise(self.stairs)):
            raise ValueError("each flight of stairs must start beyond the last step of the one before")
        if any(later.from_m <= earlier.from_m for earlier, later in pairwise(self.terrain)):
            raise ValueError("each stretch of the terrain needs a larger from_m than the one before")
        return self

    @model_validator(mode="after")
    def _swaps_each_joint_once(self) -> "Scenario":
        swapped = [name for pair in self.swapped_joints for name in pair]
        for name in swapped:
            if swapped.count(name) > 1:
                raise ValueError(f"joint '{name}' is listed twice in swapped_joints")
        return self

    def with_sensors(self, sensors: SensorSet | None) -> "Scenario":
        """On that set of sensors, if one is given."""
        return self if sensors is None else self.model_copy(update={"sensors": sensors})

    def payload_share(self, robot_kg: float) -> float:
        """The load on the base, from both of its keys, as a share of the robot's mass."""
        return self.payload_fraction + self.payload_kg / robot_kg

    @property
    def shapes_torque(self) -> bool:
        """Whether the motors need more than MuJoCo's own PD actuator can express."""
        return bool(self.torque_lag_s or self.loop_delay_s or self.no_load_speed_rad_s or self.actuator_network)

    @property
    def structure(self) -> tuple[object, ...]:
        """Scenarios can share a batch when this is equal."""
        return self.backlash_rad, self.timestep_s, self.shapes_torque

    @property
    def ground_shape(self) -> tuple[object, ...]:
        """Scenarios have the same surface when this is equal."""
        return self.slope_deg, self.ground_roughness_m, self.terrain, self.landscape, self.stairs


NOMINAL = Scenario()
