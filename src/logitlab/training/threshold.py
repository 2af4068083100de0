"""The probability at which a binary model predicts its positive class."""

import numpy as np

from logitlab.errors import InputError
from logitlab.model.prediction import Scorable


def choose(held_out: Scorable, positive: int, metric: str) -> float:
    """The threshold that scores best on held-out rows: midway between two of their margins."""
    margins, true, false = held_out.curve(positive)
    if not (true[-1] and false[-1]):
        raise InputError("Choosing a threshold needs both classes among the validation rows.")
    true, false = np.append(0, true), np.append(0, false)
    cuts = np.concatenate([margins[:1] + 1, (margins[:-1] + margins[1:]) / 2, margins[-1:] - 1])
    quality = {
        "f1": true / (true + false + true[-1]),
        "accuracy": true - false,
        "balanced_accuracy": true / true[-1] - false / false[-1],
    }[metric]
    best = cuts[quality == quality.max()]
    return float(1 / (1 + np.exp(-np.clip(best[np.abs(best).argmin()], -30, 30))))
