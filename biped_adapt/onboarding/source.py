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
_NETWORKS = (".onnx", ".pt", ".jit")
_SETTINGS = (".yaml", ".yml")
_COMPANION_KEYS = {"FSM", "MOTOR_KP"}
_OBSERVATION_KEY = "obs_dict"  # of FALCON, whose one file is about both the robot and the policy


@dataclass(frozen=True)
class Export:
    networks: list[Path]
    settings: Path | None
    companion: Path | None  # about the robot, not the policy: unitree_rl_lab's config.yaml, or GR00T's for hardware

    @classmethod
    def of(cls, files: Sequence[Path]) -> "Export":
        """A deploy.yaml alone finds its policy where unitree_rl_lab puts it."""
        networks = [path for path in files if path.suffix.lower() in _NETWORKS]
        found = dict[bool, Path]()
        for path in files:
            if not path.is_file():
                raise FileError(path, "no such file")
            if path not in networks:
                keys = read_mapping(path, python_tags=True)[0] if path.suffix.lower() in _SETTINGS else {}
                companion = not _COMPANION_KEYS.isdisjoint(keys) and _OBSERVATION_KEY not in keys
                if path.suffix.lower() not in _SETTINGS or found.setdefault(companion, path) != path:
                    raise FileError(path, "expected .onnx or .pt networks, and at most one .yaml file about them")
        if True in found and False not in found:
            raise FileError(found[True], "says nothing of the policy; name the policy's own .yaml file too")
        if not networks:
            folder = found[False].absolute().parent
            networks = [
                path for path in (folder.parent / "exported/policy.onnx", folder / "policy.onnx") if path.is_file()
            ][:1]
            if not networks:
                raise FileError(found[False], "has no policy.onnx beside it; name the policy's file too")
        return cls(networks, found.get(False), found.get(True))


class Source:
    """Scalars in `keys` are text. The sizes and the metadata are the first network's."""

    def __init__(self, export: Export, robot: Survey, joints: str | None, state: Mapping[str, str]) -> None:
        """`state` is the user's pairing of the recurrent ports, which may be all that tells the observation."""
        self.export = export
        self.robot = robot
        self.joints = joints
        self._state = state
        self.keys: dict[str, Any] = read_mapping(export.settings, python_tags=True)[0] if export.settings else {}
        self.metadata = open_session(export.networks[0]).get_modelmeta().custom_metadata_map
        self.output = self.ports(export.networks[0]).action
        self.inputs, self.actions = self.sizes(export.networks[0])

    def ports(self, network: Path) -> Ports:
        session = open_session(network)
        inputs = {port.name for port in session.get_inputs()}
        applies = len(self.export.networks) == 1 or inputs >= self._state.keys()
        return find_ports(network, session, self._state if applies else {})

    def sizes(self, network: Path) -> tuple[int, int]:
        """Of its observation and its action; 0 where the file leaves one open."""
        ports = self.ports(network)
        inputs = ports.shapes[ports.observation][-1]
        outputs = ports.shapes[ports.action][-1]
        return inputs if isinstance(inputs, int) else 0, outputs if isinstance(outputs, int) else 0

    def pair(self, word: str) -> tuple[Path, Path]:
        """Of two networks, the one with this word in its name, and the other."""
        named = [path for path in self.export.networks if word in path.name.lower()]
        if len(self.export.networks) != 2 or len(named) != 1:
            raise BipedAdaptError(
                f"this policy is two networks: give both files, one of them with '{word}' in its name"
            )
        return named[0], next(path for path in self.export.networks if path != named[0])

    def require_joints(self, needed: int) -> None:
        """Comes before any question about names, since no answer can make up for joints that are not there."""
        if len(self.robot.joints) < needed:
            raise BipedAdaptError(
                f"the policy is for {needed} joints, but the description has only {len(self.robot.joints)}. "
                "Give the description of the robot that it was trained for"
            )

    def exact_names(self, count: int) -> list[str]:
        """For an export without names, from a trainer that goes through the description's joints in their order."""
        names = self.given_names(count, or_described=True)
        if count and len(names) > count:
            whose = "the description has" if self.joints in (None, AS_DESCRIBED) else "--joints gives"
            raise BipedAdaptError(
                f"the policy is for {count} joints, but {whose} {len(names)}. "
                f"Name its {count} with --joints, in its order"
            )
        return names

    def given_names(self, needed: int, or_described: bool = False) -> list[str]:
        """A trainer that simulates this very description has its order."""
        self.require_joints(needed)
        if self.joints is None and not or_described:
            raise BipedAdaptError(
                "the export has no joint names. Give them with --joints, with commas between, in the order of the "
                f"motors; or --joints {AS_DESCRIBED} if this is that order: {', '.join(self.robot.joints)}"
            )
        given = self.joints not in (None, AS_DESCRIBED)
        names = [name.strip() for name in str(self.joints).split(",")] if given else self.robot.joints
        if len(names) < needed:
            raise BipedAdaptError(f"--joints gives {len(names)} names, but the export is about {needed} motors")
        return names

    def motor_names(self, slots: list[int], of_sdk: bool) -> dict[int, str]:
        """Of the motors in these slots, and of others that are known. Slots `of_sdk` may be in a motor table."""
        if self.joints is None and of_sdk and (table := fitting_table(self.robot.parents)):
            known = {motor.slot: motor.name for motor in table.motors if motor.name in self.robot.joints}
            if known.keys() >= set(slots):
                return known
        names = self.given_names(len(slots))
        return dict(enumerate(names) if len(names) > max(slots) else zip(sorted(slots), names, strict=False))
