"""One thin module per node, each with the executable's `main`."""

from biped_adapt.core.threads import limit_math_to_one_thread

limit_math_to_one_thread()
