"""The one judgment of the robot's state in each step, which both adapters read."""
