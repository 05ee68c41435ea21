"""A command may rewrite its own earlier output, and nothing else."""

import os
import shutil

import pytest
from matplotlib.figure import Figure

from biped_adapt.cli.node_log import log_file
from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import PLOT_DPI, plot
from biped_adapt.twin.file import TWIN
from biped_adapt.twin.sweep import PICTURE
from test.helpers import call_cli
from test.test_stored import STORED


def run(command, out):
    return call_cli(command, STORED / "bag", "--out", out, *([] if command == "report" else ["--robot", "strider"]))


@pytest.mark.parametrize("command", ["report", "replay", "identify"])
def test_a_users_file_is_refused_and_unchanged(tmp_path, command):
    for name in ("profile.yaml", "adapted.npz"):
        path = shutil.copy(STORED / name, tmp_path / name)
        assert f"{name}: exists and is no" in run(command, path)
        assert path.read_bytes() == (STORED / name).read_bytes()


def test_an_output_is_rewritten_by_its_own_command_only(tmp_path):
    for own, other in (("report", "replay"), ("replay", "report")):
        assert run(own, tmp_path / own) == run(own, tmp_path / own) == 0
        assert "exists and is no" in run(other, tmp_path / own)


def test_only_a_plain_file_can_be_an_output(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("unmounted/twin.yaml")
    (tmp_path / "empty").touch()
    for name in ("pipe", "link", ".", "empty/twin.yaml"):
        with pytest.raises(FileError):
            TWIN.require_replaceable(tmp_path / name)
    TWIN.require_replaceable(tmp_path / "empty")
    assert TWIN.recognizes(STORED / "twin.yaml")


def test_a_users_own_plot_is_no_output(tmp_path):
    def recognized(kind, width_in, **settings):
        Figure(figsize=(width_in, 1)).savefig(tmp_path / "plot.png", **settings)
        return kind.recognizes(tmp_path / "plot.png")

    assert recognized(plot("plot"), 9, dpi=PLOT_DPI) and not recognized(plot("plot"), 9)
    assert recognized(PICTURE, 6.1, dpi=PLOT_DPI) and not recognized(PICTURE, 9, dpi=PLOT_DPI)


def test_the_nodes_log_is_known_whatever_a_library_printed_first(tmp_path):
    (tmp_path / "nodes.log").write_text("a warning\n[INFO] sim.joint_controller: mode: passive\n")
    assert log_file(tmp_path) == tmp_path / "nodes.log"


def test_readiness_refuses_a_users_picture(tmp_path, capsys):
    (photo := tmp_path / "robot.png").write_text("mine")
    assert call_cli("readiness", STORED / "readiness.yaml", "--robot", "strider", "--out", photo) == 2
    assert "is no picture from readiness" in capsys.readouterr().err
