"""Closed-loop runs in simulation, and their scores."""
