"""Bringing a new robot and policy in: a profile from a trainer's files, and the check that it walks.

`import-policy` starts at `importer`, which has one of `trainers` read the `source` into a `draft` of a profile.
`check` starts at `diagnosis`, which walks a `trial` of the profile and of its `suspects`, and weighs the `evidence`.
"""
