"""The output folder of a command that runs a simulated graph for a while."""

from pathlib import Path

from biped_adapt.core.outputs import Output

_LOG = Output("log of the nodes", rb"(.*\n)?(\[(INFO|WARN|ERROR)\] (\[[\d.]+\] \[)?(sim\.|rcl)|error: |Traceback )")


def log_file(folder: Path) -> Path:
    """Raises if anything but an earlier log is there."""
    path = (folder / "nodes.log").absolute()
    _LOG.require_replaceable(path)
    return path
