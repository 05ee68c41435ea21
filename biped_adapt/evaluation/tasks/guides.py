"""How each task steps a batch of simulated robots."""

from biped_adapt.evaluation.tasks.hand import guide as hand
from biped_adapt.evaluation.tasks.velocity import guide as velocity

GUIDES = {"velocity": velocity.guide, "loco_manipulation": hand.guide}
