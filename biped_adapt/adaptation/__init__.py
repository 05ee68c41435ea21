"""What closes the gap to simulation: the two adapters and their guard."""
