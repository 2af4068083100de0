"""`fit`'s options, checked before any data is read."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from logitlab import limits
from logitlab.dataset.learning import Wishes
from logitlab.dataset.splits import TEST, Splitter
from logitlab.errors import InputError
from logitlab.metrics import SCORES
from logitlab.solvers.textbook import Method
from logitlab.table.levels import as_text
from logitlab.terms import formula_parser
from logitlab.training import threshold as thresholds
from logitlab.training.features import Standardize

_PASSED_ON = (
    "data",
    "target",
    "weights",
    "offset",
    "group_by",
    "trials",
    "memory",
    "expand",
    "groups",
    "penalty_weights",
    "test",
    "test_target",
)
_METHODS = get_args(Method)


class Candidates(NamedTuple):
    lams: list[float] | None  # None: a grid derived from the data
    orders: list[Sequence[int]]  # the total degrees of each candidate's terms
    standardize: list[Standardize] | None  # None: as the data calls for
    l1_ratios: list[float]

    @property
    def are_several(self) -> bool:
        return self.lams is None or any(len(values or ()) > 1 for values in self)


class Validation(NamedTuple):
    shares: Sequence[float] | None  # of the training, validation and test parts
    folds: int | None
    wanted: bool  # even if there is nothing to choose
    splitter: Splitter
    metric: str
    one_se: bool


class Outcome(NamedTuple):
    """How the classes are modelled, weighed and decided."""

    multiclass: Literal["multinomial", "ovr"]
    positive: Any
    class_weight: Any
    threshold: float | str | None


class Optimiser(NamedTuple):
    method: Method
    rate: float
    steps: int
    start: Any
    callback: Callable[[Any], object] | None


class Request(NamedTuple):
    """What a fit is asked for."""

    data: Any
    target: Any
    weights: Any
    offset: Any
    group_by: Any
    only: list[Any] | None  # the classes to keep
    trials: Any
    weight_kind: str | None
    firth: bool
    memory: Any
    expand: Any
    groups: Any
    penalty_weights: Any
    intercept: bool
    test: Any
    test_target: Any
    candidates: Candidates
    validation: Validation
    outcome: Outcome
    wishes: Wishes
    optimiser: Optimiser

    @property
    def unpenalised(self) -> bool:
        return self.candidates.lams == [0]

    @property
    def shuffles_rows(self) -> bool:
        """Whether it holds rows out at random, with no groups of the user's."""
        plan = self.validation
        chooses = self.candidates.are_several or isinstance(self.outcome.threshold, str)
        holds_out = chooses or plan.wanted or plan.shares is not None
        return holds_out and not plan.splitter.ordered and self.group_by is None

    @property
    def drops_blanks(self) -> bool:
        return self.wishes.missing == "drop" or (self.unpenalised and not self.wishes.missing)


def requested(given: Mapping[str, Any]) -> Request:
    """`given` holds every argument of `fit`. Each check takes those that it names."""

    def checked(check: Callable[..., Any]) -> Any:
        names = check.__code__.co_varnames[: check.__code__.co_argcount]
        return check(*[given[name] for name in names])

    if flag(given["firth"], "firth"):
        given = _for_firth(given)
    if formula_parser.is_formula(target := given["target"]) and (
        offset := formula_parser.parse(target).offset
    ):
        if given["offset"] is not None:
            raise InputError("Give the offset in the formula or as an option, not both.")
        given = {**given, "offset": offset}
    return Request(
        firth=bool(given["firth"]),
        weight_kind=choice(given["weight_kind"], "weight_kind", (None, "count", "sampling")),
        **{name: given[name] for name in _PASSED_ON},
        only=None if given["classes"] is None else listed(given["classes"]),
        intercept=flag(given["intercept"], "intercept"),
        candidates=checked(_candidates),
        validation=checked(_validation),
        outcome=checked(_outcome),
        wishes=checked(_wishes),
        optimiser=checked(_optimiser),
    )


def _for_firth(given: Mapping[str, Any]) -> Mapping[str, Any]:
    if (
        listed(given["lam"]) not in (["auto"], [0])
        or given["method"] != "auto"
        or given["callback"]
    ):
        raise InputError("firth is a penalty and a method of its own, so it takes no other.")
    if given["weight_kind"] == "sampling" or given["class_weight"] is not None:
        raise InputError("Firth's penalty counts rows, so it takes no sampling or class weights.")
    return {**given, "lam": 0}


def _optimiser(method: Any, rate: Any, steps: Any, start: Any, callback: Any) -> Optimiser:
    method = choice(method, "method", _METHODS)
    if rate is not None and method not in ("gd", "adam"):
        raise InputError(f"rate is for the methods 'gd' and 'adam', not for {method!r}.")
    if rate is not None and not (_is_number(rate) and 0 < rate < math.inf):
        raise InputError(f"rate must be a number above zero, not {rate!r}.")
    if steps is not None and method == "auto":
        raise InputError("steps is for the methods 'gd', 'adam', 'bfgs' and 'cg'.")
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one step, not {callback!r}.")
    steps = 1_000 if steps is None else whole_number(steps, "steps", 1, limits.MAX_STEPS)
    return Optimiser(method, float(rate or 0.1), steps, start, callback)


def _candidates(
    lam: Any, degree: Any, orders: Any, standardize: Any, l1_ratio: Any, groups: Any
) -> Candidates:
    ratios = _some(l1_ratio, "l1_ratio", checked_l1_ratio)
    if groups is not None and not any(ratios):
        raise InputError("groups shape the L1 part of the penalty, so set l1_ratio above 0.")
    lams = None if isinstance(lam, str) and lam == "auto" else _some(lam, "lam", _lam)
    degrees = _some(degree, "degree", lambda one: whole_number(one, "degree", 1, limits.MAX_DEGREE))
    kinds = _scalings(standardize, lams is None)
    if orders is None:
        return Candidates(
            lams, [range(1, highest + 1) for highest in sorted(degrees)], kinds, ratios
        )
    if len(degrees) > 1:
        raise InputError("Give orders or several degrees, not both.")
    highest = limits.MAX_DEGREE if degrees == [1] else degrees[0]
    chosen = _some(orders, "orders", lambda one: whole_number(one, "Each of orders", 1, highest))
    return Candidates(lams, [sorted(chosen)], kinds, ratios)


def _scalings(standardize: Any, lam_is_automatic: bool) -> list[Standardize] | None:
    if [isinstance(one, str) and one == "auto" for one in listed(standardize)] == [True]:
        return None if lam_is_automatic else [True]  # a given lam has a meaning only in one scaling
    kinds = (True, False, "shared")
    return _some(standardize, "standardize", lambda one: choice(one, "standardize", kinds))


def checked_l1_ratio(value: Any) -> float:
    if not _is_number(value) or not 0 <= value <= 1:
        raise InputError(f"l1_ratio must be from 0 (ridge) to 1 (lasso), not {value!r}.")
    return float(value)


def _lam(value: Any) -> float:
    if not _is_number(value) or not 0 <= value < math.inf:
        raise InputError(f"lam must be 'auto', or finite and not negative, not {value!r}.")
    return float(value)


def _validation(
    split: Any, cv: Any, ordered: Any, seed: Any, metric: Any, one_se: Any, test: Any
) -> Validation:
    shares = None
    if split is not None:
        shares = listed(split)
        total = sum(shares) if all(_is_number(share) and share >= 0 for share in shares) else 0
        if (
            len(shares) not in (2, 3)
            or not any(abs(total / whole - 1) < 0.011 for whole in (1, 100))
            or not shares[0]
        ):
            raise InputError(
                "split must be the shares of the training, validation and test parts, such as "
                f"(0.7, 0.15, 0.15), or of the training and test parts, not {split!r}."
            )
        shares = [
            share / total for share in (shares if len(shares) == 3 else (shares[0], 0, shares[1]))
        ]
        if shares[1] and cv not in (None, "auto"):
            raise InputError("Give cv or a split with a validation part, not both.")
        if shares[TEST] and test is not None:
            raise InputError(
                "Give test or a split with a test part, not both. Try split=(0.8, 0.2, 0)."
            )
    usual = cv is None or (isinstance(cv, str) and cv == "auto")
    folds = None if usual else whole_number(cv, "cv", 2, limits.MAX_FOLDS)
    splitter = Splitter(whole_number(seed, "seed", 0), flag(ordered, "ordered"))
    metric, one_se = choice(metric, "metric", SCORES), flag(one_se, "one_se")
    return Validation(shares, folds, cv is not None, splitter, metric, one_se)


def _outcome(
    multiclass: Any, positive: Any, class_weight: Any, threshold: Any, costs: Any
) -> Outcome:
    if not isinstance(class_weight, Mapping):
        choice(class_weight, "class_weight, if it is not a mapping,", (None, "balanced"))
    for label, weight in class_weight.items() if isinstance(class_weight, Mapping) else ():
        if not _is_number(weight) or not 0 < weight < math.inf:
            raise InputError(f"The class_weight of {label!r} must be above zero, not {weight!r}.")
    if costs is not None:
        pair = listed(costs)
        if threshold is not None:
            raise InputError("Give threshold or costs, not both.")
        if len(pair) != 2 or not all(_is_number(cost) and 0 < cost < math.inf for cost in pair):
            raise InputError(
                "costs must be those of a false positive and of a false negative, both above "
                f"zero, not {costs!r}."
            )
        threshold = pair[0] / (pair[0] + pair[1])
    if not _is_number(threshold):
        choice(threshold, "threshold, if it is not a probability,", (None, *thresholds.METRICS))
    elif not 0 < (threshold := float(threshold)) < 1:
        raise InputError(f"threshold must be between 0 and 1, not {threshold!r}.")
    return Outcome(
        choice(multiclass, "multiclass", ("multinomial", "ovr")), positive, class_weight, threshold
    )


def _wishes(
    categorical: Any,
    include: Any,
    exclude: Any,
    missing: Any,
    na_values: Any,
    not_missing: Any,
    merge_levels: Any,
    day_first: Any,
    extremes: Any,
    weight_kind: Any,
    lam: Any,
) -> Wishes:
    handling: Any = "tame" if isinstance(lam, str) and lam == "auto" else "warn"
    by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
    return Wishes(
        listed(categorical),
        listed(include),
        listed(exclude),
        choice(missing, "missing", (None, "impute", "drop", "error")),
        {
            name: list(map(as_text, listed(codes)))
            for name, codes in by_column.items()
            if codes is not None
        },
        list(map(str, listed(not_missing))),
        flag(merge_levels, "merge_levels"),
        choice(day_first, "day_first", (None, True, False)),
        "keep" if choice(extremes, "extremes", ("auto", "keep")) == "keep" else handling,
        weight_kind,
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, float | int | numbers.Real)


def _some(value: Any, name: str, checked: Any) -> list[Any]:
    values = list(dict.fromkeys(map(checked, [None] if value is None else listed(value))))
    if not values:
        raise InputError(f"{name} must list at least one value.")
    return values


def listed(value: Any) -> list[Any]:
    """None, one item or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not least <= value <= most
    ):
        span = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(value: Any, name: str, allowed: Sequence[Any]) -> Any:
    if not (value is None or isinstance(value, str | bool | np.bool_)) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
    return allowed[allowed.index(value)]
