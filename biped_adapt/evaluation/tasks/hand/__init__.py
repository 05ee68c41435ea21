"""The simulated half of `tasks/hand`."""
