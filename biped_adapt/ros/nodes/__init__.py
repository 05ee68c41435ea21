"""One thin module per node, each with the executable's `main`."""

from biped_adapt.core.threads import hold_math_to_one_thread

hold_math_to_one_thread()
