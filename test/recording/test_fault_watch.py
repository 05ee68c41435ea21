"""Which ends of a walk are saved as faults."""

import pytest

from biped_adapt.recording.fault_watch import FaultWatch

S = 10**9


def watched(*modes):
    watch = FaultWatch()
    for mode in modes:
        watch.see_mode(mode, 10 * S)
    return watch


@pytest.mark.parametrize(("modes", "saves"), [(["walk", "fault"], 1), (["fault"], 0), (["walk", "passive"], 0)])
def test_a_fault_is_saved_once_a_second_later_unless_it_was_there_from_the_start(modes, saves):
    watch = watched(*modes)
    assert [watch.step(round(now * S), 1, 1) for now in (10.9, 11.1, 13)] == [False, saves, False]


@pytest.mark.parametrize(("mode", "saved"), [("walk", True), ("passive", False)])
def test_a_controller_that_stops_answering_is_a_fault_while_the_motors_are_powered(mode, saved):
    watch = watched(mode)
    assert [watch.step(now * S, now * S, 10 * S) for now in (10, 11, 13)] == [False, False, saved]


@pytest.mark.parametrize(
    ("stopping_s", "cause", "saved"),
    [(10, "input", False), (10, "shutdown", False), (10, "estop", True), (10, "tilt", True), (11, "input", True)],
)
def test_a_shutdown_saves_no_fault_of_its_own_making(stopping_s, cause, saved):
    assert watched("walk", "fault").worth_saving(stopping_s * S, {cause}) == saved
