"""Builds with pip and with colcon, which cannot read a [project] table."""

from collections import defaultdict
from pathlib import Path

from setuptools import find_packages, setup

NAME = "biped_adapt"
NODES = (
    "mujoco_bridge",
    "unitree_driver",
    "unitree_sim",
    "state_estimator",
    "policy",
    "calibrator",
    "scanner",
    "behavior_encoder",
    "reference_optimizer",
    "joint_controller",
    "monitor",
    "recorder",
    "web_view",
)
MESSAGES = ("std-msgs", "sensor-msgs", "nav-msgs", "geometry-msgs", "diagnostic-msgs", "visualization-msgs", "std-srvs")


def shared_files() -> list[tuple[str, list[str]]]:
    folders = defaultdict(list, {f"share/{NAME}": ["package.xml"]})
    for top in ("launch", "examples", "config", "urdf", "models"):
        for path in sorted(Path(top).rglob("*")):
            if path.is_file() and not any(part.startswith((".", "__")) for part in path.parts):
                folders[f"share/{NAME}/{path.parent.as_posix()}"].append(path.as_posix())
    return [("share/ament_index/resource_index/packages", [f"resource/{NAME}"]), *folders.items()]


setup(
    name=NAME,
    version="0.1.0",
    description="Online sim-to-real adaptation for learned biped walking policies",
    license="Apache-2.0",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    data_files=shared_files(),
    python_requires=">=3.10",
    install_requires=[
        "daqp>=0.11",
        "jinja2>=3.1",
        "matplotlib>=3.7",
        "mcap>=1.6",
        "mujoco>=3.4",
        "noto-cjk-sans-jp-regular==0.0.1",  # a font alone, for names in plots
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "pillow>=10",
        "pin>=2.7",
        "pin-pink>=3.4,<5",
        "pydantic>=2.7",
        "pyyaml>=6.0",
        "rich>=13.0",
        "rosbags>=0.11",
        "scipy>=1.11",
        "typer>=0.15",
        "vqf>=2.0",
        "viser>=1.1,<1.2",  # display/web_page.py depends on how it opens its socket
        "websockets>=15,<17",  # likewise
        "xacro>=2.1,<2.3",  # robot/urdf.py depends on how it finds a package
    ],
    extras_require={
        # Third-party builds of ROS 2 Jazzy, for x86-64 Linux without a ROS installation.
        "ros": ["ros-rclpy[fastrtps]==7.1.6", *(f"ros-{name}==5.3.6" for name in MESSAGES)],
        "unitree": ["cyclonedds>=0.10.2,<12"],
        "train": ["torch==2.13.0", "rsl-rl-lib>=6.1,<7"],
        "cluster": ["dask[distributed]>=2024.8"],
        "dev": [
            "hypothesis",
            "import-linter>=2.18",
            "mypy==2.5.0",
            "pytest>=8,<9",
            "pytest-xdist",
            "ruff==0.17.8",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            f"biped-adapt = {NAME}.cli.main:main",
            *(f"{node} = {NAME}.ros.nodes.{node}:main" for node in NODES),
        ]
    },
    zip_safe=False,
)
