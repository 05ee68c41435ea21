"""What the policy is asked for, when commands are wild, stale, contested or halted."""

import numpy as np
import pytest

from biped_adapt.core.errors import BadMessage
from biped_adapt.operator.command_input import CommandInput

AHEAD = np.array([[0.5, 0.0, 0.0]])


def listening(profile, senders=1):
    warnings = []
    return CommandInput(profile, warnings.append, lambda: senders), warnings


def test_a_command_lasts_until_its_timeout_and_a_non_finite_one_does_not_renew_it(strider):
    commands, warnings = listening(strider)
    commands.hear(AHEAD)
    speeds = [commands.step(True, False)[0][0, 0] for _ in range(24)]
    with pytest.raises(BadMessage, match="non-finite"):
        commands.hear(AHEAD * np.nan)
    speeds += [commands.step(True, False)[0][0, 0] for _ in range(6)]
    assert set(speeds[:25]) == {0.5}
    assert not any(speeds[26:])
    assert warnings == ["cmd_vel went silent; stepping in place"]


def test_halt_outranks_a_fresh_command_and_one_out_of_range_is_named(strider):
    commands, warnings = listening(strider)
    commands.hear(100 * AHEAD)
    cmd_vel, veto = commands.step(True, True)
    assert not cmd_vel.any()
    assert veto == "halted"
    assert "clamped" in warnings[0]


@pytest.mark.parametrize(("senders", "speed", "veto"), [(1, 0.5, ""), (2, 0.0, "cmd_vel")])
def test_commands_that_take_turns_are_rivals_only_if_two_can_send(strider, senders, speed, veto):
    commands, _ = listening(strider, senders)
    for step in range(20):
        commands.hear(AHEAD * (step % 2))
        cmd_vel, found = commands.step(True, False)
    assert (cmd_vel[0, 0], found) == (speed, veto)
