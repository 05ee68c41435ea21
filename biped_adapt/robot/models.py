"""A robot's stored adaptation models: a folder of ONNX files and their manifest.

Models learn one closed loop, which is a robot under a policy. The manifest ties them to that loop, and they are refused
for any other. A task may have models of its own in a subfolder, which run together with the main ones.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.older_formats import missing_ties
from biped_adapt.core.onnx_model import open_session
from biped_adapt.core.storage import replacing
from biped_adapt.core.userfile import Section, describe
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.robot.traits import ARM_JOINTS, arm_traits, changed_setting, changed_trait, physical_traits, settings
from biped_adapt.robot.verdict import Verdict, trial_advice

MODELS_VERSION = 3
MANIFEST = "manifest.json"
# Keys of `Manifest.calibration`.
SEVERITY = "severity"
KNOWS_POSTURE = "knows_posture"

_FINGERPRINT_TOLERANCE = 2e-3  # in the policy's actions: another export of the same weights stays within it
_PERIOD_TOLERANCE = 1e-3  # relative


class Manifest(Section):
    format_version: int
    command: str
    seed: int
    joints: list[str]
    period_s: float
    stride_s: float
    policy_fingerprint: list[list[float]]  # the policy's outputs for fixed inputs
    sha256: dict[str, str]  # by file name
    calibration: dict[str, float]  # numbers that the training found, by name
    robot: dict[str, list[float]] = {}  # see `traits.py`. Optional for the sake of `core/older_formats.py`
    settings: dict[str, Any] | None = None  # likewise
    replaces: list[str] = []  # checksums of earlier closed-loop models for this robot, whose saved states resume
    verdict: Verdict | None = None
    tried_with: dict[str, str] = {}  # of a task's models: the main models' checksums at the time of that verdict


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
    profile: Profile
    main: "Models | None" = None  # of a task's models: those that they run with

    @property
    def severity(self) -> float:
        """The share of the training distribution's mismatch that they were trained on."""
        return self.manifest.calibration.get(SEVERITY, 1.0)

    @property
    def knows_posture(self) -> bool:
        """Whether they were trained with moving arms and varied extra commands, and take those as inputs."""
        return KNOWS_POSTURE in self.manifest.calibration

    @property
    def verdict(self) -> Verdict | None:
        """None unless these very files had a trial."""
        is_stale = self.main is not None and self.manifest.tried_with != self.main.manifest.sha256
        return None if is_stale else self.manifest.verdict

    @property
    def distrusted(self) -> dict[str, str]:
        """By adapter, why its models are not used: its trial speaks against it, or it had none.

        A task has its own reference adapter, but shares the behavior adapter, which must pass both trials.
        """
        if self.verdict is not None:
            reasons = dict(self.verdict.doubts)
        else:
            task = self.folder.name if self.main else ""
            reasons = dict.fromkeys(ADAPTERS.values(), f"these models have had no trial; {trial_advice(task)}")

        if self.main is not None and "behavior" in self.main.distrusted:
            reasons["behavior"] = self.main.distrusted["behavior"]
        return reasons

    def file(self, name: str) -> Path:
        if name not in self.manifest.sha256:
            raise FileError(self.folder / MANIFEST, f"lists no {name}; run `biped-adapt prepare` again")
        return self.folder / name

    def network(self, name: str) -> Network:
        return Network(self.file(f"{name}.onnx"))

    def of_task(self, task: str) -> "Models":
        """The models of a task's closed loop, from its subfolder. With an empty name, these."""
        if not task:
            return self
        path = self.folder / task / MANIFEST
        if not path.exists():
            raise FileError(self.folder, f"has no models of that task; run `biped-adapt prepare --task {task}`")

        manifest = read_manifest(path)
        cause = misfit(manifest, self.profile, _flat_fingerprint(self.manifest)) or _arm_misfit(manifest, self.profile)
        if cause:
            raise FileError(path, f"{cause}; run `biped-adapt prepare --task {task} --only task`")
        return _intact(Models(path.parent, manifest, self.profile, self))

    def calibration(self, name: str) -> float:
        if name not in self.manifest.calibration:
            raise FileError(self.folder / MANIFEST, f"has no calibration '{name}'")
        return self.manifest.calibration[name]


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise FileError(path, error.strerror) from None


def _ties(profile: Profile) -> dict[str, Any]:
    """The manifest's entries that tie it to the profile's closed loop."""
    traits = physical_traits(profile) | arm_traits(profile)
    robot = {name: (values.round(4) + 0.0).tolist() for name, values in traits.items()}  # adding zero removes -0.0
    return {"robot": robot, "settings": settings(profile)}


def lineage(folder: Path) -> list[str]:
    """The checksum of the closed-loop model in a folder, if there is one, and of those that it replaced."""
    try:
        manifest = read_manifest(folder / MANIFEST)
    except FileError:
        return []

    own = manifest.sha256.get("closed_loop.onnx")
    return [own, *manifest.replaces] if own else list(manifest.replaces)


def write_manifest(
    folder: Path,
    profile: Profile,
    fingerprint: Array,
    command: str,
    seed: int,
    calibration: dict[str, float],
    replaces: Sequence[str] = (),
) -> Models:
    """Writes the manifest of every file in `folder`."""
    files = [path for path in sorted(folder.iterdir()) if path.name != MANIFEST and path.is_file()]
    manifest = Manifest(
        format_version=MODELS_VERSION,
        command=command,
        seed=seed,
        joints=profile.joint_names,
        period_s=profile.period,
        stride_s=profile.stride,
        policy_fingerprint=fingerprint.round(5).tolist(),
        sha256={path.name: _digest(path) for path in files},
        calibration=calibration,
        replaces=list(replaces),
        **_ties(profile),
    )
    _write(folder, manifest)
    return Models(folder, manifest, profile)


def store_verdict(models: Models, verdict: Verdict) -> None:
    """Adds a trial's verdict to the models' manifest, which is brought up to today's version."""
    changes: dict[str, Any] = {"verdict": verdict, "format_version": MODELS_VERSION}
    changes |= missing_ties(models.manifest.settings, lambda: _ties(models.profile))
    if models.main is not None:
        changes["tried_with"] = models.main.manifest.sha256
    _write(models.folder, models.manifest.model_copy(update=changes))


def _write(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest.model_dump(exclude_none=True), indent=1) + "\n")


def read_manifest(path: Path) -> Manifest:
    try:
        data: Any = json.loads(path.read_bytes())
        if isinstance(data, dict):
            found = data.get("format_version")
            if found not in range(1, MODELS_VERSION + 1):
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
    """Whether two fingerprints are of one policy."""
    comparable = stored.size == fingerprint.size and stored.dtype.kind == "f"
    return comparable and np.allclose(stored.ravel(), fingerprint.ravel(), atol=_FINGERPRINT_TOLERANCE)


def _flat_fingerprint(manifest: Manifest) -> Array:
    return np.array([value for row in manifest.policy_fingerprint for value in row])


def _intact(models: Models) -> Models:
    """Returns them, or raises if a file's checksum is not the manifest's."""
    for name, digest in models.manifest.sha256.items():
        if _digest(models.folder / name) != digest:
            raise FileError(models.folder / name, f"damaged or replaced: its checksum differs from {MANIFEST}")
    return models


def misfit(manifest: Manifest, profile: Profile, fingerprint: Array) -> str:
    """Why those models are not for this closed loop, or empty."""
    if manifest.joints != profile.joint_names:
        return "trained for other joints"
    stored_times = [manifest.period_s, manifest.stride_s]
    if not np.allclose(stored_times, [profile.period, profile.stride], rtol=_PERIOD_TOLERANCE):
        return "trained for another policy period or stride"
    if not same_policy(_flat_fingerprint(manifest), fingerprint):
        return f"trained for another policy than {profile.policy_path}"

    if manifest.settings is not None:
        setting = changed_setting(manifest.settings, settings(profile))
        if setting:
            return f"trained before a change to the profile's {setting}"

    trait = changed_trait(manifest.robot, physical_traits(profile))
    if trait:
        return f"trained before a change to the {trait}"

    # An arm that the policy commands swings as a part of the gait, unless it is free.
    were_free = np.array(manifest.robot.get(ARM_JOINTS, 0.0)) > 0
    if (profile.commanded & (were_free != profile.in_arm)).any():
        return "trained before a change to which arms are free"
    return ""


def _arm_misfit(manifest: Manifest, profile: Profile) -> str:
    """Like `misfit`, for what only a task's models depend on."""
    trait = changed_trait(manifest.robot, arm_traits(profile))
    return f"trained before a change to the {trait}" if trait else ""


def open_models(folder: Path, profile: Profile, fingerprint: Array) -> Models:
    """Open a folder, unless it is damaged or was trained for another closed loop."""
    path = folder / MANIFEST
    manifest = read_manifest(path)
    if cause := misfit(manifest, profile, fingerprint):
        raise FileError(path, f"{cause}; run `biped-adapt prepare` for this profile")
    return _intact(Models(folder, manifest, profile))
