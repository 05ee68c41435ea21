"""Runs each launch test with `launch_test`, on loopback. Fails where they cannot run."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from biped_adapt.ros.bringup.isolation import isolated_domain

FILES = sorted(Path(__file__).parent.glob("*_launch_test.py"))


def obstacle():
    if importlib.util.find_spec("launch_testing") is None:
        return "ROS's launch packages are not installed"
    from ament_index_python import PackageNotFoundError, get_package_prefix

    try:
        if Path(get_package_prefix("biped_adapt"), "lib", "biped_adapt", "policy").exists():
            return ""
    except (PackageNotFoundError, OSError):
        pass
    return "biped_adapt is not in a sourced colcon workspace"


def launch_test(path):
    with isolated_domain(), TemporaryDirectory() as home:
        os.environ["BIPED_ADAPT_HOME"] = home  # until the domain is left
        command = [sys.executable, "-m", "launch_testing.launch_test", str(path)]
        return subprocess.run(command, cwd=Path(__file__).parents[2], timeout=300).returncode


if __name__ == "__main__":
    sys.exit(obstacle() or max(map(launch_test, FILES)))
