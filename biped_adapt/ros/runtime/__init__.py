"""What the nodes are built from: the process, the base classes, inputs, outputs, parameters and the log."""
