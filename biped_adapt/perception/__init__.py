"""For a policy that sees: from the robot's own map of the ground to the scan that the policy was trained on."""
