"""One module for each trainer whose export can be imported.

Each has two functions of a `Source`: `recognizes` says whether the files are that trainer's, and `read` makes a
`Draft` of them. To add a trainer, write such a module and list it here.
"""

# They are asked in this order, and the first to recognize the files reads them.
NAMES = (
    # Known by their settings file:
    "isaac_lab",
    "isaac_lab_env",
    "unitree_rl_lab",
    "unitree_rl_gym",
    "rl_sar",
    "berkeley_lite",
    "limx",
    "groot",
    "falcon",
    # Known by the network's metadata:
    "mjlab",
    "holosoma",
    # Known only by the network's shape:
    "playground",
    "open_duck",
    "humanoid_gym",
    # Any other network:
    "bare",
)
