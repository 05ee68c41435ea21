"""The `biped-adapt` command, one module per subcommand."""

from biped_adapt.core.threads import limit_math_to_one_thread

limit_math_to_one_thread()
