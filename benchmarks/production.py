"""One record, reasons for a million rows, and a scorecard beside optbinning's."""

import functools
import math
import timeit
from typing import Any

import numpy as np

from benchmarks import accuracy, features
from benchmarks.method import Contender, Outcome, Row

_CALLS = 1_000  # of one record, in each run
_MONOTONE = {
    "adult": {"4": 1, "10": 1, "12": 1},
    "bank": {"duration": 1, "balance": 1, "campaign": -1},
}


def _mixed(**options: Any) -> tuple[Any, Any, dict[str, Any]]:
    """A model and a pipeline of twelve numbers, six categories and two flags, and one record."""
    import pandas
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    import logitlab as ll

    generator, rows = np.random.default_rng(0), 5_000
    numbers = {f"n{at}": generator.normal(size=rows) for at in range(12)}
    levels = {f"c{at}": generator.choice(list("abcdefgh"), rows) for at in range(6)}
    flags = {f"f{at}": generator.random(rows) < 0.3 for at in range(2)}
    frame = pandas.DataFrame(numbers | levels | flags)
    odds = np.sin(2 * frame[list(numbers)]).sum(axis=1) / 2 + frame.n0 * (frame.c0 < "d") + frame.f0
    labels = odds + generator.logistic(size=rows) > 0
    columns = (StandardScaler(), [*numbers, *flags]), (OneHotEncoder(), list(levels))
    pipeline = make_pipeline(make_column_transformer(*columns), LogisticRegression())
    record = frame[:1].to_dict("records")[0]
    return ll.fit(frame, labels, **options), pipeline.fit(frame, labels), record


def _our_record(setting: Any, _: float) -> Outcome:
    model, _, record = setting
    return Outcome(
        None, seconds=timeit.timeit(lambda: model.predict_proba(record), number=_CALLS) / _CALLS
    )


def _their_record(setting: Any, _: float) -> Outcome:
    import pandas

    return Outcome(setting[1].predict_proba(pandas.DataFrame([setting[2]])))


def _record(**options: Any) -> Row:
    contenders = {
        "logitlab": Contender(_our_record, "logitlab", False),
        "pipeline": Contender(_their_record, "sklearn", False),
    }
    return Row(functools.partial(_mixed, **options), contenders, lambda *_: 1.0, target=1)


def _our_card(parts: Any, _: float, directions: dict[str, int]) -> Outcome:
    import logitlab as ll

    card = ll.fit(parts[0], parts[2], bins=True, monotone=directions).scorecard()
    return Outcome(lambda: card.score(parts[1]))


def _their_card(parts: Any, _: float, directions: dict[str, int]) -> Outcome:
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    trends = {1: "ascending", -1: "descending"}
    process = BinningProcess(
        list(parts[0]),
        categorical_variables=list(parts[0].select_dtypes(exclude="number")),
        binning_fit_params={
            name: {"monotonic_trend": trends[way]} for name, way in directions.items()
        },
    )
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(process, LogisticRegression(), "pdo_odds", scale).fit(parts[0], parts[2])
    return Outcome(lambda: card.score(parts[1]))


def _misordered(parts: Any, outcome: Outcome) -> float:
    """1 less the held-out AUC. More points mean a lower probability."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(parts[3], outcome.result()))


def _scorecard(name: str) -> Row:
    """Any peer qualifies, so the row's excess says whether logitlab's AUC is lower."""
    ours, theirs = (
        functools.partial(one, directions=_MONOTONE[name]) for one in (_our_card, _their_card)
    )
    contenders = {
        "logitlab": Contender(ours, "logitlab", False),
        "optbinning": Contender(theirs, "optbinning", False),
    }
    return Row(functools.partial(accuracy.split, name), contenders, _misordered, 5, math.inf)


def _reasons(setting: features.Setting) -> Any:
    reasons = setting.model.explain(setting.frame, top=3)
    return [reasons[f"{kind}_{rank}"] for kind in ("reason", "size") for rank in (1, 2, 3)]


ROWS = {
    "record": _record(),
    "record-pairs": _record(pairs=True),
    "explain": features.row(
        1_000_000, _reasons, lambda one: one.model.predict_proba(one.frame), "its own prediction"
    )._replace(target=0.33),
    **{f"scorecard-{name}": _scorecard(name) for name in _MONOTONE},
}
