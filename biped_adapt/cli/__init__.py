"""The `biped-adapt` command, one module per subcommand."""

from biped_adapt.core.threads import hold_math_to_one_thread

hold_math_to_one_thread()
