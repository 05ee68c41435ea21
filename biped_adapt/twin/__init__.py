"""From a recording back to simulation: the digital twin, and readiness for a first run."""
