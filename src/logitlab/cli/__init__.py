"""The command line. Results go to standard output; progress and warnings to standard error."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from typing import NoReturn

import typer

from logitlab import __version__
from logitlab.cli import arguments, demo, fit, paper, plot, production, use
from logitlab.errors import FitWarning, InputError
from logitlab.report.text import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(demo.demo, fit.fit, use.predict, use.evaluate, use.summary, use.report, plot.plot),
    *(production.explain, production.scorecard, production.export, production.drift, fit.refit),
    *(paper.contrast, paper.risks, paper.diagnostics, paper.validate, paper.screen),
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"logitlab {__version__}")
        raise typer.Exit


_VERSION = typer.Option(False, "--version", callback=_show_version, help="Print the version.")


@app.callback()
def _overview(version: bool = _VERSION) -> None:
    """Logistic regression, from a raw file to a scored and saved model. Try: logitlab demo"""


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def main() -> None:
    # Collecting the libraries' objects at exit is a fifth of a small job.
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so drafts are removed
    if isinstance(sys.stdout, io.TextIOWrapper):  # a level may not exist in the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", FitWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            try:
                app(arguments.with_bare_flags_filled(sys.argv[1:]), prog_name="logitlab")
            finally:
                print(end="", flush=True)  # a full disk may show only now
        except InputError as error:
            _fail(error)
        except MemoryError:
            _fail("There is not enough memory for this data.")
        except OSError as error:
            # What could not be written must not be tried again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            if isinstance(error, BrokenPipeError):
                sys.exit(1)
            _fail(error if error.filename else error.strerror or error)


def _fail(message: object) -> NoReturn:
    _say("error", message)
    sys.exit(2)
