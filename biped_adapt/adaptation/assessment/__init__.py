"""The one judgment of the robot's state in each step, which both adapters read.

`assessor.py` puts it together from these parts:

    basic_concerns.py   is the robot on its feet, stepping, and not stumbling?
    contact.py          does a person or a wall resist it?
    encoder.py          how far is its gait from the simulated one? `gait.py` has the features for that
    gait_mistakes.py    is the gait clock or a joint's encoder wrongly connected?
    risk.py             how likely is a fall?
"""
