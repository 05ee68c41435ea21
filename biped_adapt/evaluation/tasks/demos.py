"""Each task's demo."""

from collections.abc import Callable

from biped_adapt.evaluation.demo import Demo
from biped_adapt.evaluation.tasks.hand import demo as hand
from biped_adapt.evaluation.tasks.velocity import demo as velocity
from biped_adapt.robot.profile import Profile

DEMOS: dict[str, Callable[[Profile], Demo]] = {"velocity": velocity.Comparison, "loco_manipulation": hand.Comparison}
