"""What every node stands on: its process, inputs, parameters and log."""
