"""Rows that time what comes after a fit, beside pandas and a scikit-learn pipeline."""

import functools
import io
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets
from benchmarks.interfaces import SCRIPTS
from benchmarks.method import Contender, Outcome, Row

_NUMBERS, _CATEGORIES = [f"n{at}" for at in range(8)], ["city", "plan"]


class Setting(NamedTuple):
    frame: Any
    model: Any
    pipeline: Any
    folder: Path  # holds all three as files


def _frame(rows: int) -> Any:
    import pandas

    generator = np.random.default_rng(0)
    frame = pandas.DataFrame(generator.normal(size=(rows, 8)).round(4), columns=_NUMBERS)
    frame["city"] = generator.choice([f"city {at}" for at in range(50)], rows)
    frame["plan"] = generator.choice(list("abcd"), rows)
    odds = frame.n0 + frame.n1 / 2 + (frame.plan == "a") + generator.logistic(size=rows)
    return frame.assign(y=(odds > 0) * 1)


def _setting(rows: int) -> Setting:
    import joblib
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    import logitlab as ll

    frame, first = _frame(rows), _frame(5_000)
    columns = make_column_transformer((StandardScaler(), _NUMBERS), (OneHotEncoder(), _CATEGORIES))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(first, first.y)
    model = ll.fit(first, "y", lam=1)

    def write(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        frame.to_csv(folder / "rows.csv", index=False)
        frame.to_parquet(folder / "rows.parquet")
        frame.to_json(folder / "rows.jsonl", orient="records", lines=True)

    folder = datasets.cached(f"table-{rows}", write)
    model.save(folder / "model.logit")
    joblib.dump(pipeline, folder / "pipeline.joblib")
    return Setting(frame, model, pipeline, folder)


def row(rows: int, ours: Callable[..., Any], theirs: Callable[..., Any], peer: str) -> Row:
    def contender(job: Callable[[Setting], Any], package: str) -> Contender:
        return Contender(lambda setting, _: Outcome(job(setting)), package, False)

    contenders = {"logitlab": contender(ours, "logitlab"), peer: contender(theirs, "sklearn")}
    return Row(functools.partial(_setting, rows), contenders, lambda *_: 1.0, target=1)


def _scoring(rows: int, name: str, reader: str, **options: Any) -> Row:
    def theirs(setting: Setting) -> Any:
        import pandas

        frame = getattr(pandas, reader)(setting.folder / name, **options)
        return setting.pipeline.predict_proba(frame)

    return row(rows, lambda one: one.model.predict_proba(one.folder / name), theirs, "pipeline")


def _their_scores(setting: Setting) -> Any:
    from sklearn import metrics

    truth, chances = setting.frame.y, setting.pipeline.predict_proba(setting.frame)[:, 1]
    ranked = metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss
    return metrics.confusion_matrix(truth, chances > 0.5), [one(truth, chances) for one in ranked]


def _our_summary(setting: Setting) -> str:
    import logitlab as ll

    return str(ll.fit(setting.frame, "y", lam=0).summary(covariance="robust"))


def _their_summary(setting: Setting) -> str:
    from statsmodels.formula.api import logit

    model = logit(f"y ~ {' + '.join(_NUMBERS + _CATEGORIES)}", setting.frame)
    return str(model.fit(disp=False, cov_type="HC0").summary())


def _drawn(draw: Callable[[Setting, Any], Any]) -> Callable[[Setting], None]:
    def run(setting: Setting) -> None:
        from matplotlib.figure import Figure

        draw(setting, (figure := Figure()).subplots())
        figure.savefig(io.BytesIO(), format="png")

    return run


def _our_curve(setting: Setting, axes: Any) -> None:
    import logitlab as ll

    ll.plot.roc(setting.model, setting.frame, ax=axes)


def _their_curve(setting: Setting, axes: Any) -> None:
    from sklearn.metrics import RocCurveDisplay

    RocCurveDisplay.from_estimator(setting.pipeline, setting.frame, setting.frame.y, ax=axes)


def _our_round_trip(setting: Setting) -> None:
    import logitlab as ll

    setting.model.save(setting.folder / "copy")
    ll.load(setting.folder / "copy")


def _their_round_trip(setting: Setting) -> None:
    import joblib

    joblib.dump(setting.pipeline, setting.folder / "copy")
    joblib.load(setting.folder / "copy")


def _command(rows: int, *words: str) -> Row:
    def process(*arguments: str) -> Callable[[Setting], Any]:
        whole = [sys.executable, *arguments]
        return lambda one: subprocess.run(whole, cwd=one.folder, check=True, capture_output=True)

    ours = process("-m", "logitlab", words[0], "model.logit", "rows.csv", *words[1:])
    return row(rows, ours, process(str(SCRIPTS / "use.py"), words[0]), "script")


def _prediction(rows: int) -> Row:
    def theirs(setting: Setting) -> Any:
        return setting.pipeline.predict_proba(setting.frame)

    return row(rows, lambda one: one.model.predict_proba(one.frame), theirs, "pipeline")


ROWS = {
    "table-one": _prediction(1),
    "table-million": _prediction(1_000_000),
    "read-csv-small": _scoring(2_000, "rows.csv", "read_csv"),
    "read-csv": _scoring(1_000_000, "rows.csv", "read_csv"),
    "read-parquet": _scoring(1_000_000, "rows.parquet", "read_parquet"),
    "read-jsonl": _scoring(200_000, "rows.jsonl", "read_json", lines=True),
    "evaluate": row(1_000_000, lambda one: one.model.evaluate(one.frame), _their_scores, "metrics"),
    "summary-small": row(2_000, _our_summary, _their_summary, "statsmodels"),
    "summary": row(200_000, _our_summary, _their_summary, "statsmodels"),
    "plot-roc": row(1_000_000, _drawn(_our_curve), _drawn(_their_curve), "RocCurveDisplay"),
    "save-load": row(1, _our_round_trip, _their_round_trip, "joblib"),
    "command-predict-small": _command(2_000, "predict", "-o", "scored.csv"),
    "command-predict": _command(1_000_000, "predict", "-o", "scored.csv"),
    "command-evaluate": _command(1_000_000, "evaluate"),
}
