"""What a person or a planner asks for: velocity commands, the gamepad, goals and arm angles."""
