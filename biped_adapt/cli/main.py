"""The entry point: collects the commands, and turns expected failures into one line."""

import signal
import sys
from typing import Annotated

import typer

from biped_adapt import __version__
from biped_adapt.cli.align import align
from biped_adapt.cli.bench import bench
from biped_adapt.cli.check import check
from biped_adapt.cli.demo import demo
from biped_adapt.cli.finetune import finetune
from biped_adapt.cli.identify import identify
from biped_adapt.cli.import_policy import import_policy
from biped_adapt.cli.preflight import preflight
from biped_adapt.cli.prepare import prepare
from biped_adapt.cli.readiness import readiness
from biped_adapt.cli.realtime import realtime
from biped_adapt.cli.replay import replay
from biped_adapt.cli.report import report
from biped_adapt.cli.study import study
from biped_adapt.cli.train_policy import train_policy
from biped_adapt.cli.up import up
from biped_adapt.core.errors import BipedAdaptError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
# In the order in which `--help` lists them.
for _command in (
    demo,
    import_policy,
    check,
    prepare,
    up,
    preflight,
    report,
    replay,
    bench,
    readiness,
    identify,
    align,
    finetune,
    study,
    realtime,
    train_policy,
):
    app.command()(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Online sim-to-real adaptation for learned biped walking policies.

    To see what it does, run `demo`. To use it with your own policy, run `import-policy`, `check`, `prepare` and `up`,
    in that order. `biped-adapt COMMAND --help` explains each command.
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind as Ctrl-C does
    try:
        app(prog_name="biped-adapt")
    except BipedAdaptError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        sys.exit(f"error: {cause}")
