"""The simulated half of `tasks/velocity`."""
