"""The file for the nodes' output, of a command that runs the simulated ROS graph."""

from pathlib import Path

from biped_adapt.core.outputs import Output

# An earlier log has a line from a simulated node or from rcl, an error, or a traceback. Libraries may print before it.
_LOG = Output("log of the nodes", rb"(.*\n)?(\[(INFO|WARN|ERROR)\] (\[[\d.]+\] \[)?(sim\.|rcl)|error: |Traceback )")


def log_file(folder: Path) -> Path:
    """The log's path in this folder. Raises if anything but an earlier log is there."""
    path = (folder / "nodes.log").absolute()
    _LOG.require_replaceable(path)
    return path
