"""One module for each trainer's export. `recognizes` says whether it is that one's, and `read` makes a draft of it."""

NAMES = (
    "isaac_lab", "isaac_lab_env", "unitree_rl_lab", "unitree_rl_gym", "rl_sar", "berkeley_lite", "limx", "groot",
    "falcon", "mjlab", "holosoma", "playground", "open_duck", "humanoid_gym", "bare",
)  # fmt: skip
"""In the order in which they are asked: by their settings, by their metadata, and last by the network's shape."""
