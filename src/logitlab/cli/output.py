"""What the commands print."""

import datetime
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from logitlab import progress
from logitlab.api.model import Model
from logitlab.errors import InputError
from logitlab.inference.fit_statistics import FitStatistics
from logitlab.report import terminal
from logitlab.report.document import as_text
from logitlab.report.metrics import PARTS, by_class, comparison
from logitlab.report.result_table import ResultTable
from logitlab.report.summary import Summary
from logitlab.report.text import printable

_WRITERS = {".csv": "to_csv", ".md": "to_markdown", ".tex": "to_latex"}
_MOST_ESTIMATES = 180
_MODEL_KEYS = """status gap method history lam l1_ratio degree standardize classes positive terms
coef intercept threshold metric notes"""


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """On a terminal, one line that says what is going on and then disappears."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task("starting", total=None)
        with progress.listening(lambda text: display.update(task, description=printable(text))):
            yield


def check_table_suffix(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"This table is written as .csv, .md or .tex, not as {path}.")


def show(table: Any, path: str | None, as_json: Any) -> None:
    """Write a result to a file, or print its JSON form if there is one, or else print it."""
    if path is not None:
        getattr(table, _WRITERS[Path(path).suffix.lower()])(path)
        print(f"Saved to {path}")
    elif as_json:
        print_json(as_json)
    else:
        print(table)


def show_table(table: ResultTable, path: str | None, as_json: bool) -> None:
    show(table, path, as_json and table_as_json(table))


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no infinity, and no dates."""
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return None if math.isnan(value) else str(value)


def table_as_json(table: ResultTable | Summary) -> dict[str, Any]:
    return {name: list(map(_plain, column)) for name, column in table.to_dict().items()}


def _summary_as_json(summary: Summary) -> dict[str, Any]:
    return {
        **table_as_json(summary),
        **{name: _plain(getattr(summary, name)) for name in vars(FitStatistics())},
        "tests": [
            {key: _plain(value) for key, value in (one._asdict() | {"p": one.p}).items()}
            for one in summary.tests
        ],
        "remarks": summary.remarks,
    }


def model_as_json(model: Model, summary: Summary) -> dict[str, Any]:
    values = {name: getattr(model, name) for name in _MODEL_KEYS.split()}
    arrays = {name: one.tolist() for name, one in values.items() if isinstance(one, np.ndarray)}
    others = {
        "scores": {part: metrics.to_dict() for part, metrics in model.scores.items()},
        "trials": [trial._asdict() for trial in model.trials],
        "summary": None if model.lam and summary._of_odds else _summary_as_json(summary),
    }
    return values | arrays | others


def fit_as_json(model: Model) -> str:
    return json.dumps(model_as_json(model, model.summary()), allow_nan=False)


def fit_as_text(model: Model, in_detail: bool) -> str:
    record = model._record
    if in_detail:
        part, metrics = list(model.scores.items())[-1]
        heading = f"By class, on the {PARTS[part]} rows"
        return as_text(
            [str(model.summary()), comparison(model.scores), heading, *by_class(metrics)]
        )
    # Without a penalty, the estimates are the point of the fit.
    is_of_estimates = not (record.lam or record.smoothing) and record.parameters <= _MOST_ESTIMATES
    return terminal.of(record, model.scores, model.summary() if is_of_estimates else None)
