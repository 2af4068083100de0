"""The command line. Results go to standard output; progress and warnings to standard error."""

import sys
import warnings

import typer

from logitlab import __version__
from logitlab.cli import demo, fit, plot, use
from logitlab.errors import FitWarning, InputError
from logitlab.report.text import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, fit.fit, use.predict, use.evaluate, use.summary, plot.plot):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"logitlab {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Print the version."
    ),
) -> None:
    """Logistic regression, from a raw file to a scored and saved model. Try: logitlab demo"""


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", FitWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            app(prog_name="logitlab")
        except (InputError, OSError) as error:
            _say("error", error)
            sys.exit(2)
        except MemoryError:
            _say("error", "There is not enough memory for this data.")
            sys.exit(2)
