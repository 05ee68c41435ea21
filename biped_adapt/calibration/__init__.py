"""What is wrong with this robot: the evidence for it, its causes in words, and what undoes it."""
