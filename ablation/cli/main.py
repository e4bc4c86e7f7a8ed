"""The `ablation` command: exits with 0 when all went well, 2 for bad input, and 1 for any other failure."""

import io
import os
import signal
import sys

from typer import Typer

from ablation.cli import networks, studies, tools, tuning
from ablation.environment import DEFAULTS
from ablation.errors import AblationError
from ablation.files import is_disk_full

app = Typer(
    help="Ablation studies for sound event detection.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    *(studies.run, studies.plan, studies.status, studies.report, studies.logs, studies.cancel, studies.bench),
    *(tuning.tune, tuning.confirm),
    *(networks.predict, networks.export),
    *(tools.score, tools.ui, tools.sync, tools.clean, tools.init, tools.schema),
):
    app.command()(command)

data = Typer(help="Check a corpus, or mix one.", no_args_is_help=True, rich_markup_mode=None)
data.command()(tools.check)
data.command()(tools.mix)
app.add_typer(data, name="data")


def main() -> None:
    os.environ.update(DEFAULTS | os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers stop as they do for Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):  # a log in an ASCII locale must take any name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="ablation")
    except AblationError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        full = is_disk_full(error)
        advice = " Free some space (see `ablation clean`) and run the same command again." if full else ""
        print(
            f"{error.filename}: {error.strerror}.{advice}" if error.filename else f"{error}.{advice}", file=sys.stderr
        )
        sys.exit(1)
