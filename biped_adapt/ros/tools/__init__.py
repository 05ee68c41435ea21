"""Programs that operate or measure a graph."""
