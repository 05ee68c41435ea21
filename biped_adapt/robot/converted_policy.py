"""Lets a profile name a TorchScript policy, by converting it to ONNX once. Loading TorchScript runs the file's code."""

import hashlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import user_dir

TORCHSCRIPT_SUFFIXES = ".jit", ".pt"
_CONVERTER = "biped_adapt.training.torchscript"


def as_onnx(policy: Path) -> Path:
    """The file itself, or its conversion, which is kept in the user's folder under the hash of the original.

    Another process converts it, so that one that controls a robot never loads torch.
    """
    if policy.suffix not in TORCHSCRIPT_SUFFIXES:
        return policy

    digest = hashlib.sha256(policy.read_bytes()).hexdigest()
    converted = user_dir() / "converted" / f"{digest}.onnx"
    if converted.is_file():
        return converted

    if find_spec("torch") is None:
        raise FileError(policy, "is TorchScript, and converting it once needs torch: install the extra `train`")
    converted.parent.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([sys.executable, "-m", _CONVERTER, policy, converted], capture_output=True, text=True)
    if done.returncode != 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        reason = last_line.removeprefix(f"{policy}: ")
        raise FileError(policy, f"cannot be converted to ONNX: {reason}")
    return converted
