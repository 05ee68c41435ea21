"""From joint targets to the motors' command: the PD law, the limits and the modes."""
