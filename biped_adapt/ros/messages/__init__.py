"""Topics, their quality of service, and conversions between messages and signals."""
