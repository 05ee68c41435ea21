"""The buttons and the sticks."""

import numpy as np
import pytest

from biped_adapt.core.errors import BadMessage, FileError
from biped_adapt.core.resources import find_config
from biped_adapt.drivers.unitree.remote import parse_chord, read_remote, write_remote
from biped_adapt.operator.command_input import CommandInput
from biped_adapt.operator.gamepad import DAMP, RELEASE, Chords, load_mapping

UNITREE = load_mapping("unitree")


def requests(*presses, period=0.05):
    chords = Chords(UNITREE)
    messages = (read_remote(write_remote([0] * 4, parse_chord(each))) for each in presses)
    return [chords.hear(index * period, *message) for index, message in enumerate(messages)]


def test_a_chord_acts_once_and_damping_for_as_long_as_it_is_held():
    assert requests("", "L2", "L2+Up", "L2+Up", "R1+X") == ["", "", "stand", "", "walk"]
    assert requests("", "L2+B+R1+X", "L2+B", "L2", "L2+Up") == ["", DAMP, DAMP, RELEASE, "stand"]


def test_what_is_down_at_the_start_after_a_silence_or_while_damping_does_nothing():
    assert requests("L2", "L2+Up", "Up", "L2+Up") == ["", "", "", "stand"]
    assert requests("R1+X", "R1+X", "", "R1+X") == ["", "", "", "walk"]
    assert requests("", "R1+X", period=1) == ["", ""]
    assert requests("L2+B") == [DAMP]
    assert requests("", "L2+B+Up", "L2+Up", "L2+Up") == ["", DAMP, RELEASE, ""]


def test_a_trigger_or_a_hat_can_be_a_button():
    chords = Chords(load_mapping("xbox"))
    buttons = [0] * 11
    assert chords.hear(0, [0, 0, 1, 0, 0, 1, 0, 0], buttons) == ""
    assert chords.hear(0, [0, 0, -1, 0, 0, 1, 0, 1], buttons) == "stand"
    with pytest.raises(BadMessage, match="joy has 4 axes, and none with index 7"):
        chords.hear(0, [0] * 4, buttons)


def test_a_deflected_stick_overrides_cmd_vel_up_to_the_ends_of_the_range(strider):
    commands = CommandInput(strider, print, lambda: 1)
    cmd_vel = np.array([[0.2, 0, 0]])
    for axes, wanted in (([-1, 1, 0.54, 0], [1.1, -0.6, 0.5]), ([0, -7, 0, 0], [-0.8, 0, 0]), ([0.07] * 4, cmd_vel[0])):
        commands.hear(cmd_vel)
        commands.hear_sticks(UNITREE.sticks(axes, []))
        np.testing.assert_allclose(commands.step(True, False)[0][0], wanted)
        assert not commands.step(True, True)[0].any()
    with pytest.raises(BadMessage, match="non-finite"):
        UNITREE.sticks([np.nan, 1, 0, 0], [])


def test_a_gamepad_that_goes_silent_means_zero_until_someone_starts_afresh(strider):
    commands = CommandInput(strider, print, lambda: 1)
    cmd_vel = np.array([[0.2, 0, 0]])
    commands.hear_sticks(np.array([-1.0, 0, 0]))
    speeds = [commands.hear(cmd_vel) or commands.step(True, False)[0][0, 0] for _ in range(60)]
    assert speeds[23] == -0.8
    assert not any(speeds[25:])
    assert not any(commands.step(True, False)[0].any() for _ in range(30))
    assert commands.hear(cmd_vel) or commands.step(True, False)[0][0, 0] == 0.2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{button: 12}", "{button: 12, axis: 1}", "either a button or an axis"),
        ("vx: {axis: 1}", "vx: {axis: 1, sign: 2}", "a sign of 1 or -1"),
        ("{button: 12}", "{button: 9}", "whoever presses damp presses stand too"),
        ("damp: [{button: 5}, {button: 9}]", "damp: []", "damp: List should have at least 1"),
        ("version: 1", "version: 2", "reads version 1, not 2"),
    ],
)
def test_a_broken_mapping_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "pad.yaml").write_text(find_config("gamepad", "unitree").read_text().replace(old, new))
    with pytest.raises(FileError, match=cause):
        load_mapping(path)
