"""What closes the gap to simulation that the calibration leaves: the two adapters and their guard.

    assessment/   judges the robot's state once a step, for both adapters
    guard.py      turns that judgment into each adapter's authority. `thresholds.py` has the numbers
    behavior.py   the behavior adapter, which adjusts the joints' PD controller
    reference/    the reference adapter, which corrects the command

`stage.py` and `calibrating.py` carry what has been learned from one walk to the next, and `state_file.py` saves it.
"""
