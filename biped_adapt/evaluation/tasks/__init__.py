"""Each task in simulation: a folder with its `guide`, its `trials` and its `demo`, and a table of each of those."""
