"""A lost terminal is noticed, and ends neither the process nor its children."""

import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, subprocess, sys
from biped_adapt.ros.bringup.terminal import Terminal
signal.signal(signal.SIGHUP, signal.{disposition})
terminal = Terminal()
assert not terminal.is_lost()
{event}
terminal.say("to nobody")
subprocess.run([sys.executable, "-c", "import os, signal; os.kill(os.getpid(), signal.SIGHUP)"], check=True)
assert terminal.is_lost() == {lost}
"""
HANGUP = "os.kill(os.getpid(), signal.SIGHUP)"
BROKEN_PIPE = "reader, writer = os.pipe(); os.dup2(writer, 1); os.close(reader)"


@pytest.mark.parametrize(
    ("disposition", "event", "lost"),
    [("SIG_DFL", HANGUP, True), ("SIG_DFL", BROKEN_PIPE, True), ("SIG_IGN", HANGUP, False)],
    ids=["hangup", "broken pipe", "nohup"],
)
def test_a_lost_terminal_is_survived(disposition, event, lost):
    subprocess.run([sys.executable, "-c", SCRIPT.format(disposition=disposition, event=event, lost=lost)], check=True)
