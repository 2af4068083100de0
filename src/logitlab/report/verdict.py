"""In plain words: how good a model is, and what to beware of."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitlab.arrays import Floats
from logitlab.errors import counted
from logitlab.metrics import Scores
from logitlab.metrics.calibration import mean_probability
from logitlab.model.record import Record
from logitlab.report import description, text
from logitlab.report.document import Element, Tile, Tiles
from logitlab.report.metrics import SCORE_TITLES, Metrics, rows_text

_ROWS = {
    "train": "training rows",
    "validation": "held-out rows",
    "test": "held-out test rows",
    "given": "rows given to this report",
}

_RARE = 0.2  # With a smaller class than this, accuracy mostly measures the classes' shares.
_OVERFITTED = 0.05  # by which a training score may exceed the held-out one's interval
_NEARLY_ALWAYS = 0.99  # A higher share must not be rounded up to all.
_FEW_OF_A_CLASS = 10
_VAGUE_SLOPE = 1.0  # An interval this wide can hold both a good slope and half of it.
_MISCALIBRATED = 0.1  # A calibration slope or intercept this near its ideal does no harm.


def were_fitted(metrics: Metrics, parts: dict[str, Metrics]) -> bool:
    """Whether these are the scores of the fit's own rows: one part of them, or all."""
    same = (
        metrics.rows == part.rows and math.isclose(metrics.log_loss, part.log_loss, rel_tol=1e-9)
        for part in parts.values()
    )
    training = parts["train"].counts
    others = [part.counts for name, part in parts.items() if name != "train"]
    wholes = [training + counts for counts in (*others, sum(others))] if others else []
    return any(same) or any(np.array_equal(metrics.counts, counts) for counts in wholes)


def of(parts: dict[str, Metrics], record: Record) -> list[Element]:
    """The last part's scores, in the measures that suit the problem, beside those of guessing.

    To guess is to give every row the classes' shares in training, and so the commonest class.
    """
    (part, metrics), training = list(parts.items())[-1], parts["train"]
    guess = _Guess.of(training.counts / training.rows, metrics)
    rows = rows_text(metrics, _ROWS[part])
    if np.count_nonzero(metrics.counts) == 1:
        headline = f"Only one class is among the {rows}, so they cannot show how the model ranks."
        return [headline, Tiles([_tile(metrics, name, guess) for name in ("accuracy", "log_loss")])]
    is_held_out = part != "train"  # A fit is calibrated on its own rows by construction.
    sentences = [
        _accuracy(metrics, guess),
        _lift(metrics),
        _calibration(metrics) if is_held_out else "",
    ]
    if part == "validation" and len(record.trials) > 1:
        sentences.append("The same rows served for tuning, so the scores are a little optimistic.")
    tiles = [_tile(metrics, name, guess) for name in _leading_scores(metrics, record, is_held_out)]
    return [_headline(metrics, rows), Tiles(tiles), " ".join(filter(None, sentences))]


class _Guess(NamedTuple):
    label: str
    scores: dict[str, float]

    @classmethod
    def of(cls, shares: Floats, metrics: Metrics) -> _Guess:
        commonest, actual = int(shares.argmax()), metrics.counts / metrics.rows
        scores = {
            "accuracy": actual[commonest],
            "balanced_accuracy": bool(actual[commonest]) / np.count_nonzero(actual),
            "auc": 0.5,
            "log_loss": -actual @ np.log(shares),
        }
        if (positive := metrics.positive_index) is not None:
            scores |= dict.fromkeys(["precision", "average_precision"], actual[positive])
            scores["brier"] = actual @ np.square(1 - shares)
        return cls(_named(metrics, commonest), scores)


def _is_lopsided(metrics: Metrics) -> bool:
    return metrics.positive_index is not None and metrics.counts.min() < _RARE * metrics.rows


def _leading_scores(metrics: Metrics, record: Record, is_held_out: bool) -> list[str]:
    if metrics.positive_index is None:
        return ["accuracy", "balanced_accuracy", "auc", "log_loss"]
    if record.link.threshold != 0.5:  # Someone has chosen what to do with the rows.
        return ["auc", "precision", "recall", "log_loss"]
    second = "accuracy"
    if _is_lopsided(metrics):
        is_rare = metrics.counts.argmin() == metrics.positive_index
        second = "average_precision" if is_rare else "balanced_accuracy"
    last = "calibration_slope" if is_held_out and metrics.sampling else "brier"
    return ["auc", second, "log_loss", last]


def _named(metrics: Scores, code: int) -> str:
    label = metrics.classes[code]
    return text.printable(repr(label) if isinstance(label, str) else f"class {label}")


def _tile(metrics: Metrics, name: str, guess: _Guess) -> Tile:
    is_share = name in ("accuracy", "balanced_accuracy", "precision", "recall")

    def shown(value: float) -> str:
        return "undefined" if math.isnan(value) else f"{value:.1%}" if is_share else f"{value:.3f}"

    low, high = metrics.intervals.get(name, (math.nan, math.nan))
    interval = "" if math.isnan(low) else f"{shown(low)} to {shown(high)}"
    baseline = f"guessing: {shown(guess.scores[name])}" if name in guess.scores else ""
    baseline = "ideal: 1.000" if name == "calibration_slope" else baseline
    return Tile(SCORE_TITLES[name], shown(getattr(metrics, name)), interval, baseline)


def _headline(metrics: Metrics, rows: str) -> str:
    # Old files have no interval. The AUC of a random order varies by about so much.
    auc, by_chance = metrics.auc, 2 * math.sqrt((1 / metrics.counts[metrics.counts > 0]).sum() / 12)
    low, high = metrics.intervals.get("auc", (auc - by_chance, auc + by_chance))
    if not low > 0.5:
        how = "worse" if high < 0.5 else "not clearly better"
        return f"On {rows}, the model is {how} than guessing."
    if (positive := metrics.positive_index) is None:
        return f"On {rows}, the model picks the right class for {metrics.accuracy:.1%}."
    event, other = (_named(metrics, code) for code in (positive, 1 - positive))
    share = f"{auc:.0%} of" if auc < _NEARLY_ALWAYS else "all" if auc == 1 else "over 99% of"
    return f"On {rows}, the model ranks {event} above {other} in {share} pairs."


def _accuracy(metrics: Metrics, guess: _Guess) -> str:
    recalls = metrics.per_class["recall"]
    if _is_lopsided(metrics):
        rare, share = int(metrics.counts.argmin()), guess.scores["accuracy"]
        return (
            f"Accuracy says little here: always guessing {guess.label} is right on {share:.1%}. At "
            f"its threshold, the model finds {recalls[rare]:.0%} of {_named(metrics, rare)}."
        )
    if metrics.positive_index is not None or np.nanmin(recalls) == 1:
        return ""
    worst = int(np.nanargmin(recalls))
    return f"The hardest is {_named(metrics, worst)}: {recalls[worst]:.1%} of its rows are found."


def _lift(metrics: Metrics) -> str:
    """What the top of the ranking holds, if the events are few enough for that to say something."""
    positive, deciles = metrics.positive_index, metrics.deciles
    if positive is None or deciles is None or not 0 < metrics.counts[positive] < metrics.rows / 2:
        return ""
    gain = deciles[positive, 0, 0] / metrics.counts[positive]
    return (
        f"The likeliest tenth of the rows holds {gain:.0%} of "
        f"{_named(metrics, positive)}, a lift of {10 * gain:.1f}."
    )


def _calibration(metrics: Metrics) -> str:
    """Only a fault that is both clear and large enough to matter is named."""
    slope, intercept = metrics.calibration_slope, metrics.calibration_intercept
    if math.isnan(slope) or math.isnan(intercept) or not metrics.intervals:
        return ""

    def is_off(name: str, ideal: float) -> bool:
        low, high = metrics.intervals[name]
        return not low <= ideal <= high and abs(getattr(metrics, name) - ideal) > _MISCALIBRATED

    faults = []
    if (positive := metrics.positive_index) is not None and is_off("calibration_intercept", 0):
        observed = metrics.counts[positive] / metrics.rows
        faults.append(
            f"too {'low' if intercept > 0 else 'high'} "
            f"({mean_probability(metrics.calibration):.1%} on average, for {observed:.1%} observed)"
        )
    if is_off("calibration_slope", 1):
        fault = "too cautious" if slope > 1 else "too extreme" if slope > 0 else "no guide"
        faults.append(f"{fault} (slope {slope:.2f})")
    if faults:
        return f"The probabilities are {' and '.join(faults)}."
    if np.ptp(metrics.intervals["calibration_slope"]) > _VAGUE_SLOPE:
        return "These rows cannot show whether the probabilities are calibrated."
    return "The probabilities show no clear miscalibration."


def cautions(record: Record, parts: dict[str, Metrics], moved: list[str]) -> list[str]:
    """`moved` says how the last part differs from training, which explains its lower scores."""
    found = [ending(record, discreet=True)] if record.status != "converged" else []
    training, last = parts["train"], list(parts.values())[-1]
    name = "accuracy" if last.positive_index is None else "auc"
    fitted, held_out = getattr(training, name), getattr(last, name)
    if last is training:
        found.append(
            "No rows were held out, so these scores flatter the model. For honest ones, fit with "
            "cv, split or test."
        )
    elif fitted > last.intervals.get(name, [0, held_out])[1] + _OVERFITTED and not moved:
        found.append(
            f"The {SCORE_TITLES[name]} is {fitted:.3f} on the training rows but only "
            f"{held_out:.3f} on the others. The model overfits, or those rows differ."
            + (
                ""
                if record.smoothing or record.trials[1:]
                else " Try a larger lam, or fewer terms."
            )
        )
    found += _doubts_of_the_scores(record, training, last)
    noted = [note.text for note in record.notes if note.topic == "caution"]
    distinct = dict.fromkeys(noted + moved)
    return found + [text.printable(note[0].upper() + note[1:]) for note in distinct]


def _doubts_of_the_scores(record: Record, training: Metrics, last: Metrics) -> Iterator[str]:
    of_guessing = _Guess.of(training.counts / training.rows, last).scores["log_loss"]
    is_mixed = np.count_nonzero(last.counts) > 1
    if is_mixed and last.intervals.get("log_loss", [0])[0] > of_guessing:
        advice = " class_weight shifts them, and base_rate='sample' corrects that."
        yield (
            "As probabilities, the predictions are worse than the classes' shares in training."
            + (advice if record.is_shifted else "")
        )
    rarest = int(np.where(last.counts > 0, last.counts, np.inf).argmin())
    worth = last.sampling.effective_rows / last.rows if last.sampling else 1.0
    if worth * last.counts[rarest] < _FEW_OF_A_CLASS:
        yield f"Very few rows of {_named(last, rarest)} were scored, so its scores are uncertain."


def ending(record: Record, discreet: bool = False) -> str:
    """Why a fit that did not converge needs attention. If `discreet`, rare levels are not named."""
    if record.status == "separated":
        by = description.separated_by(record, discreet)
        firth = ", or firth=True" * (record.link.kind == "binary" and not record.lam)
        return (
            f"The classes are separated{by}, wholly or in part, so the likelihood has no maximum "
            "and some coefficients are infinite. The model still predicts. For finite ones, use a "
            f"penalty (lam > 0){firth}."
        )
    if record.method == "auto":
        return f"The fit stopped without reaching the minimum, about {record.gap:.2g} above it."
    rose = record.method == "gd" and bool((np.diff(record.history) > 1e-12).any())
    advice = " It rose on the way, so lower the rate." if rose else ""
    return (
        f"{record.method} stopped after {counted(len(record.history), 'step')}, with the objective "
        f"{record.gap:.2g} above its minimum, summed over the rows.{advice}"
    )
