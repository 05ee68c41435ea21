"""A robot's stored adaptation models: a folder of ONNX files and their manifest."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from biped_adapt.robot.description import own_kd
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.onnx_model import open_session
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.resources import resolve, user_dir
from biped_adapt.robot.signals import GRAVITY, Array
from biped_adapt.robot.storage import replacing
from biped_adapt.robot.userfile import Section, describe
from biped_adapt.robot.verdict import Verdict

MODELS_VERSION = 2
MANIFEST, SEVERITY = "manifest.json", "severity"
_FINGERPRINT_TOLERANCE = 2e-3
_ROBOT_TOLERANCE = 0.01  # of the largest value of a kind


class Manifest(Section):
    format_version: int
    command: str
    seed: int
    joints: list[str]
    period_s: float
    stride_s: float
    policy_fingerprint: list[list[float]]
    sha256: dict[str, str]
    calibration: dict[str, float]
    robot: dict[str, list[float]] = {}  # see `_traits`; version 1 has none
    replaces: list[str] = []  # checksums of earlier closed-loop models for this robot, whose saved states resume
    verdict: Verdict | None = None


class Network:
    """One stored network. Inputs are positional, and everything has a leading batch axis."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        self._inputs = [port.name for port in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        feed = {name: np.asarray(value, np.float32) for name, value in zip(self._inputs, inputs, strict=True)}
        return self._session.run(None, feed)


@dataclass(frozen=True)
class Models:
    folder: Path
    manifest: Manifest

    @property
    def severity(self) -> float:
        """The share of the training distribution's mismatch that they were trained on."""
        return self.manifest.calibration.get(SEVERITY, 1.0)

    @property
    def distrusted(self) -> dict[str, str]:
        """By adapter, why its trial speaks against it. Models that had no trial distrust none."""
        return self.manifest.verdict.distrusted if self.manifest.verdict else {}

    def file(self, name: str) -> Path:
        if name not in self.manifest.sha256:
            raise FileError(self.folder / MANIFEST, f"lists no {name}; run `biped-adapt prepare` again")
        return self.folder / name

    def network(self, name: str) -> Network:
        return Network(self.file(f"{name}.onnx"))

    def of_task(self, task: str) -> "Models":
        """Those that hold a task's closed loop: a subfolder's, or with no name these."""
        if not task:
            return self
        path = self.folder / task / MANIFEST
        if not path.exists():
            raise FileError(self.folder, f"has no models of that task; run `biped-adapt prepare --task {task}`")
        manifest, fingerprint = _read_manifest(path), np.array(self.manifest.policy_fingerprint)
        if manifest.joints != self.manifest.joints or not same_policy(_flat_fingerprint(manifest), fingerprint):
            raise FileError(path, f"trained for another robot or policy; run `biped-adapt prepare --task {task}`")
        return _intact(Models(path.parent, manifest))

    def calibration(self, name: str) -> float:
        if name not in self.manifest.calibration:
            raise FileError(self.folder / MANIFEST, f"has no calibration '{name}'")
        return self.manifest.calibration[name]


def prepared_dir(profile: Profile) -> Path:
    """Where `prepare` writes by default."""
    return user_dir() / "models" / profile.name


def find_models(profile: Profile, part: str = "") -> Path:
    """The user's own models for this robot if there are any, or else the profile's. `part` is a subfolder."""
    own = prepared_dir(profile) / part
    if (own / MANIFEST).exists() or profile.file.models is None:
        return own
    return resolve(profile.file.models, profile.path) / part


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise FileError(path, error.strerror) from None


def _traits(profile: Profile) -> dict[str, Array]:
    """What the models depend on besides the policy. Of the description, only its physics counts, and not its text."""
    kinematics, pose = Kinematics(profile), profile.default_pose[None]
    legs = kinematics.legs(pose, 0 * pose, np.full((1, 3), GRAVITY))
    return {
        "profile's kp": profile.kp,
        "profile's kd": own_kd(profile),
        "profile's default pose": profile.default_pose,
        "description's mass": np.array([kinematics.weight / GRAVITY]),
        "description's limbs": legs.unloaded_effort[0],
        "description's legs": legs.position_b.ravel(),
    }


def lineage(folder: Path) -> list[str]:
    """The checksum of the closed-loop model in a folder, if there is one, and of those that it replaced."""
    try:
        manifest = _read_manifest(folder / MANIFEST)
    except FileError:
        return []
    return [*filter(None, [manifest.sha256.get("closed_loop.onnx")]), *manifest.replaces]


def write_manifest(
    folder: Path,
    profile: Profile,
    fingerprint: Array,
    command: str,
    seed: int,
    calibration: dict[str, float],
    replaces: Sequence[str] = (),
) -> Models:
    """Describe every file in `folder`."""
    manifest = Manifest(
        format_version=MODELS_VERSION,
        command=command,
        seed=seed,
        joints=profile.joint_names,
        period_s=profile.period,
        stride_s=profile.stride,
        policy_fingerprint=fingerprint.round(5).tolist(),
        sha256={
            path.name: _digest(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST and path.is_file()
        },
        calibration=calibration,
        robot={name: values.round(4).tolist() for name, values in _traits(profile).items()},
        replaces=list(replaces),
    )
    _write(folder, manifest)
    return Models(folder, manifest)


def store_verdict(folder: Path, verdict: Verdict) -> None:
    changes = {"verdict": verdict, "format_version": MODELS_VERSION}
    _write(folder, _read_manifest(folder / MANIFEST).model_copy(update=changes))


def _write(folder: Path, manifest: Manifest) -> None:
    entries = manifest.model_dump(exclude_none=True).items()
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries)
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(f"{{\n{lines}\n}}\n")


def _read_manifest(path: Path) -> Manifest:
    try:
        data: Any = json.loads(path.read_bytes())
        if isinstance(data, dict) and (found := data.get("format_version")) not in range(1, MODELS_VERSION + 1):
            raise FileError(path, f"has format version {found}; this release reads versions 1 to {MODELS_VERSION}")
        return Manifest.model_validate(data)
    except FileNotFoundError:
        raise FileError(path, "no such file; train the models with `biped-adapt prepare`") from None
    except OSError as error:
        raise FileError(path, error.strerror) from None
    except ValidationError as error:
        raise FileError(path, describe(error)) from None
    except ValueError as error:
        raise FileError(path, f"not valid JSON: {error}") from None


def same_policy(stored: Array, fingerprint: Array) -> bool:
    comparable = stored.size == fingerprint.size and stored.dtype.kind == "f"
    return comparable and np.allclose(stored.ravel(), fingerprint.ravel(), atol=_FINGERPRINT_TOLERANCE)


def _flat_fingerprint(manifest: Manifest) -> Array:
    return np.array([value for row in manifest.policy_fingerprint for value in row])


def _intact(models: Models) -> Models:
    for name, digest in models.manifest.sha256.items():
        if _digest(models.folder / name) != digest:
            raise FileError(models.folder / name, f"damaged or replaced: its checksum differs from {MANIFEST}")
    return models


def open_models(folder: Path, profile: Profile, fingerprint: Array) -> Models:
    """Open a folder, unless it is damaged or was trained for another robot or policy."""
    path = folder / MANIFEST
    manifest = _read_manifest(path)
    remedy = "; run `biped-adapt prepare` for this profile"
    if manifest.joints != profile.joint_names:
        raise FileError(path, "trained for other joints" + remedy)
    if not np.allclose([manifest.period_s, manifest.stride_s], [profile.period, profile.stride], rtol=1e-3):
        raise FileError(path, "trained for another policy period or stride" + remedy)
    if not same_policy(_flat_fingerprint(manifest), fingerprint):
        raise FileError(path, f"trained for another policy than {profile.policy_path}" + remedy)
    for name, now in _traits(profile).items():
        then = np.array(manifest.robot.get(name, now))
        if then.shape != now.shape or np.abs(now - then).max() > _ROBOT_TOLERANCE * np.abs(then).max() + 1e-4:
            raise FileError(path, f"trained before a change to the {name}" + remedy)
    return _intact(Models(folder, manifest))
