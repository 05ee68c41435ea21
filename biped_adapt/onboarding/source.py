"""The files of an export, and all that a trainer's module may read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biped_adapt.core.errors import BipedAdaptError, FileError
from biped_adapt.core.onnx_model import open_session
from biped_adapt.core.userfile import read_mapping
from biped_adapt.drivers.unitree.table import fitting_table
from biped_adapt.onboarding.survey import Survey
from biped_adapt.policy.ports import Ports, find_ports

AS_DESCRIBED = "description"
"""The value of `--joints` which says that the motors are in the order of the robot's description."""

_NETWORK_SUFFIXES = (".onnx", ".pt", ".jit")
_SETTINGS_SUFFIXES = (".yaml", ".yml")
_COMPANION_KEYS = ("FSM", "MOTOR_KP")  # of unitree_rl_lab's and of GR00T's
_FALCON_KEY = "obs_dict"  # FALCON's one file has MOTOR_KP too, but it is also about the policy
_WRONG_FILES = "expected .onnx or .pt networks, and at most one .yaml file about them"


def _read_settings(path: Path) -> dict[str, Any]:
    return read_mapping(path, python_tags=True)[0]


def _is_companion(path: Path) -> bool:
    keys = _read_settings(path)
    return any(key in keys for key in _COMPANION_KEYS) and _FALCON_KEY not in keys


def _network_near(settings: Path) -> Path:
    """Where unitree_rl_lab puts the policy of a deploy.yaml."""
    folder = settings.absolute().parent
    for path in (folder.parent / "exported/policy.onnx", folder / "policy.onnx"):
        if path.is_file():
            return path
    raise FileError(settings, "has no policy.onnx beside it; name the policy's file too")


@dataclass(frozen=True)
class Export:
    """The files that a trainer wrote."""

    networks: list[Path]
    settings: Path | None
    """The YAML file about the policy."""
    companion: Path | None
    """A YAML file about the robot: unitree_rl_lab's config.yaml, or GR00T's file for hardware."""

    @classmethod
    def of(cls, files: Sequence[Path]) -> "Export":
        """Sorts the files that a user named, in any order."""
        networks = []
        yaml_files: dict[str, Path] = {}
        for path in files:
            if not path.is_file():
                raise FileError(path, "no such file")
            if path.suffix.lower() in _NETWORK_SUFFIXES:
                networks.append(path)
                continue
            if path.suffix.lower() not in _SETTINGS_SUFFIXES:
                raise FileError(path, _WRONG_FILES)

            role = "companion" if _is_companion(path) else "settings"
            if yaml_files.get(role, path) != path:
                raise FileError(path, _WRONG_FILES)
            yaml_files[role] = path

        settings = yaml_files.get("settings")
        companion = yaml_files.get("companion")
        if companion and not settings:
            raise FileError(companion, "says nothing of the policy; name the policy's own .yaml file too")
        if settings and not networks:
            networks = [_network_near(settings)]
        return cls(networks, settings, companion)


class Source:
    """An export, the robot's description and `--joints`, as a trainer's module reads them."""

    def __init__(self, export: Export, robot: Survey, joints: str | None, state: Mapping[str, str]) -> None:
        """`state` is the user's pairing of the recurrent ports. Without it, the observation's port may be in doubt."""
        self.export = export
        self.robot = robot
        self.joints = joints
        """The text of `--joints`."""
        self._state = state
        self.settings: dict[str, Any] = _read_settings(export.settings) if export.settings else {}
        """The contents of the policy's YAML file. Its scalars are text."""

        # The rest is about the first network.
        network = export.networks[0]
        self.metadata = open_session(network).get_modelmeta().custom_metadata_map
        self.output_name = self.ports(network).action
        self.inputs, self.actions = self.sizes(network)

    def ports(self, network: Path) -> Ports:
        session = open_session(network)
        input_names = {port.name for port in session.get_inputs()}
        state_is_for_it = len(self.export.networks) == 1 or input_names >= self._state.keys()
        return find_ports(network, session, self._state if state_is_for_it else {})

    def sizes(self, network: Path) -> tuple[int, int]:
        """The sizes of its observation and its action, with 0 where the file leaves one open."""
        ports = self.ports(network)

        def size(port: str) -> int:
            last_axis = ports.shapes[port][-1]
            return last_axis if isinstance(last_axis, int) else 0

        return size(ports.observation), size(ports.action)

    def two_networks(self, word: str) -> tuple[Path, Path]:
        """Of a policy that is two networks: the one with this word in its name, and the other."""
        networks = self.export.networks
        with_word = [path for path in networks if word in path.name.lower()]
        without_word = [path for path in networks if word not in path.name.lower()]
        if len(with_word) != 1 or len(without_word) != 1:
            raise BipedAdaptError(
                f"this policy is two networks: give both files, one of them with '{word}' in its name"
            )
        return with_word[0], without_word[0]

    def require_joints(self, needed: int) -> None:
        """Comes before any question about names, since no answer can make up for joints that are not there."""
        if len(self.robot.joints) < needed:
            raise BipedAdaptError(
                f"the policy is for {needed} joints, but the description has only {len(self.robot.joints)}. "
                "Give the description of the robot that it was trained for"
            )

    def given_names(self, needed: int, or_described: bool = False) -> list[str]:
        """At least `needed` names from `--joints`.

        `or_described` is for a trainer that simulates this very description, whose order then serves without the flag.
        """
        self.require_joints(needed)
        if self.joints is None and not or_described:
            raise BipedAdaptError(
                "the export has no joint names. Give them with --joints, separated by commas, in the order of the "
                f"motors; or --joints {AS_DESCRIBED} if this is that order: {', '.join(self.robot.joints)}"
            )

        if self.joints is None or self.joints == AS_DESCRIBED:
            names = self.robot.joints
        else:
            names = [name.strip() for name in self.joints.split(",")]
        if len(names) < needed:
            raise BipedAdaptError(f"--joints gives {len(names)} names, but the export is about {needed} motors")
        return names

    def exact_names(self, count: int) -> list[str]:
        """Exactly `count` names, from `--joints` or else the description. A count of 0 is one that is not known."""
        names = self.given_names(count, or_described=True)
        if count and len(names) > count:
            whose = "the description has" if self.joints in (None, AS_DESCRIBED) else "--joints gives"
            raise BipedAdaptError(
                f"the policy is for {count} joints, but {whose} {len(names)}. "
                f"Name its {count} with --joints, in its order"
            )
        return names

    def motor_names(self, slots: list[int], of_sdk: bool) -> dict[int, str]:
        """The joints' names by the index of their motor, for these `slots` and any others that are known.

        `of_sdk` says that the indices are those of the robot's SDK, so that a Unitree's motor table may have them.
        """
        table = fitting_table(self.robot.parents) if of_sdk and self.joints is None else None
        if table:
            in_table = {motor.slot: motor.name for motor in table.motors if motor.name in self.robot.joints}
            if all(slot in in_table for slot in slots):
                return in_table

        names = self.given_names(len(slots))
        if len(names) > max(slots):  # a name for every slot, used or not
            return dict(enumerate(names))
        return dict(zip(sorted(slots), names, strict=False))
