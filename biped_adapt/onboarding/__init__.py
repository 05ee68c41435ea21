"""Bringing a new robot and policy in: a profile from a trainer's files, and the check that it walks."""
