from biped_adapt.evaluation.tasks.velocity import guide as walking

from . import HEIGHT_M


def guide(*arguments):
    walk = walking.guide(*arguments)

    def step(index, measured, truth):
        done, signals = walk(index, measured, truth)
        return done, signals | {"height_error": truth.base_position_w[:, -1, 2:] - HEIGHT_M}

    return step
