"""Runs the user's policy: its networks, its observation, the gait clock and the arms' references."""
