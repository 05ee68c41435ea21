"""The simulated robot: MuJoCo plant, mismatch and sensors."""
