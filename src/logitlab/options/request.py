"""What a fit is asked to do. The options are checked together before any data is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from logitlab import limits
from logitlab.errors import InputError
from logitlab.options import checks, saved
from logitlab.options.declared import DECLARATIONS, Options
from logitlab.penalty import Standardize
from logitlab.table.levels import as_text
from logitlab.table.schema import Schema
from logitlab.terms import formula_parser

_THRESHOLD_METRICS = ("f1", "accuracy", "balanced_accuracy")
_SHARES_TOLERANCE = 0.011  # It lets 33/33/33 pass for the whole.
_CHECKS = [(name, one.kind.check) for name, one in DECLARATIONS.items() if one.kind]


@dataclass
class Request(Options):
    """The options as they were given, and beside them the values that they work out to."""

    data: Any
    target: Any = None

    def __post_init__(self) -> None:
        self.like: Schema | None = None  # of an earlier model, whose columns this fit is to have
        self._stated: dict[str, Any] = {}
        for name, check in _CHECKS:
            if (value := getattr(self, name)) is not getattr(Options, name):
                self._stated[name] = value
                setattr(self, name, check(value, name))
        self.formula = None
        if formula_parser.is_formula(self.target):
            self.formula = formula_parser.parse(self.target)
            if self.formula.offset and self.offset is not None:
                raise InputError("Give the offset in the formula or as an option, not both.")
            self.offset = self.formula.offset or self.offset
        self.lams = self._lams()
        self.l1_ratios: list[float] = checks.candidates(self.l1_ratio, "l1_ratio", checks.l1_ratio)
        self.term_degrees = self._term_degrees()
        self.scalings = self._scalings()
        self.shares = self._shares()
        self.folds = None
        if self.cv is not None and not checks.is_auto(self.cv):
            self.folds = checks.whole_number(self.cv, "cv", 2, limits.MAX_FOLDS)
        self.threshold = self._threshold()
        self.blank_codes = self._blank_codes()
        self.caps_extremes = self.extremes == "auto" and self.lams is None
        if self.groups is not None and not any(self.l1_ratios):
            raise InputError("groups shape the L1 part of the penalty, so set l1_ratio above 0.")
        self._check_class_weight()
        self._check_optimiser()
        is_shaped = self.curves or self.pairs or self.bins
        if self.formula and is_shaped:
            raise InputError("A formula names its own terms. Write s(x) or cut(x, ...) in it.")
        self.is_additive = bool(
            is_shaped or self.monotone or (self.formula and self.formula.has_curves)
        )
        if self.is_additive:
            self._check_additive()

        self.unpenalised = self.lams == [0]
        self.drops_blanks = self.missing == "drop" or (self.unpenalised and not self.missing)
        lists = self.lams, self.term_degrees, self.scalings, self.l1_ratios
        self.has_several_candidates = not self.is_additive and any(
            one is None or len(one) > 1 for one in lists
        )
        # Held-out rows decide among candidates or thresholds, or else they only give scores.
        self.chooses = self.has_several_candidates or isinstance(self.threshold, str)
        self.holds_rows_out = self.chooses or self.cv is not None or self.shares is not None
        self.shuffles_rows = self.holds_rows_out and not self.ordered and self.group_by is None

    def saved(self) -> dict[str, str]:
        return saved.written(self._stated | ({"target": self.target} if self.formula else {}))

    @property
    def shaped_columns(self) -> dict[str, list[Any]]:
        """The columns that each of `curves`, `bins`, `pairs` and `monotone` names."""
        pairs = (
            [name for pair in self.pairs for name in pair] if isinstance(self.pairs, list) else None
        )
        given = {
            "curves": self.curves,
            "bins": self.bins,
            "pairs": pairs,
            "monotone": self.monotone,
        }
        return {
            role: list(names) for role, names in given.items() if isinstance(names, list | dict)
        }

    def _check_additive(self) -> None:
        clashes = {
            "l1_ratio": any(self.l1_ratios),
            "penalty_weights": self.penalty_weights is not None,
            "degree": max(self.term_degrees[-1]) > 1,
            "firth": self.firth,
            "multiclass": self.multiclass != "multinomial",
            "method": self.method != "auto",
            "start": self.start is not None,
            "callback": self.callback is not None,
            "one_se": self.one_se,
            "a list to choose from": len(self.lams or ()) > 1 or len(self.scalings or ()) > 1,
            "standardize without lam": self.lams is None and self.scalings not in (None, [True]),
        }
        if found := [name for name, is_set in clashes.items() if is_set]:
            raise InputError(
                "A model with curves, pairs, bins or monotone columns learns its own penalties, so "
                f"it does not take {found[0]}."
            )

    def _lams(self) -> list[float] | None:
        """None asks for a grid that is derived from the data."""
        lams = None if checks.is_auto(self.lam) else checks.candidates(self.lam, "lam", checks.lam)
        if not self.firth:
            return lams
        if lams not in (None, [0]) or self.method != "auto" or self.callback:
            raise InputError("firth is a penalty and a method of its own, so it takes no other.")
        if self.weight_kind == "sampling" or self.class_weight is not None:
            raise InputError(
                "Firth's penalty counts rows, so it takes no sampling or class weights."
            )
        return [0.0]

    def _term_degrees(self) -> list[Sequence[int]]:
        """For each candidate, the total degrees that its polynomial terms have."""

        def whole_numbers(value: Any, name: str, most: int) -> list[int]:
            found = checks.candidates(value, name, lambda x: checks.whole_number(x, name, 1, most))
            return sorted(found)

        degrees = whole_numbers(self.degree, "degree", limits.MAX_DEGREE)
        if self.orders is None:
            return [range(1, degree + 1) for degree in degrees]
        if len(degrees) > 1:
            raise InputError("Give orders or several degrees, not both.")
        highest = limits.MAX_DEGREE if degrees == [1] else degrees[0]
        return [whole_numbers(self.orders, "orders", highest)]

    def _scalings(self) -> list[Standardize] | None:
        """None leaves them to the data. A given lam has a meaning in only one scaling."""
        if list(map(checks.is_auto, checks.listed(self.standardize))) == [True]:
            return None if self.lams is None else [True]
        allowed = True, False, "shared"
        return checks.candidates(
            self.standardize, "standardize", lambda one: checks.choice(one, "standardize", allowed)
        )

    def _shares(self) -> list[float] | None:
        """The shares of the training, validation and test parts, which add up to 1."""
        if self.split is None:
            return None
        given = checks.listed(self.split)
        total = sum(given) if all(checks.is_number(one) and one >= 0 for one in given) else 0
        is_whole = any(abs(total / whole - 1) < _SHARES_TOLERANCE for whole in (1, 100))
        if len(given) not in (2, 3) or not is_whole or not given[0]:
            raise InputError(
                "split must be the shares of the training, validation and test parts, such as "
                f"(0.7, 0.15, 0.15), or of the training and test parts, not {self.split!r}."
            )
        training, validation, test = given if len(given) == 3 else (given[0], 0, given[1])
        if validation and self.cv not in (None, "auto"):
            raise InputError("Give cv or a split with a validation part, not both.")
        if test and self.test is not None:
            raise InputError(
                "Give test or a split with a test part, not both. Try split=(0.8, 0.2, 0)."
            )
        return [training / total, validation / total, test / total]

    def _threshold(self) -> float | str | None:
        """A probability, or the name of the score that is to choose one."""
        threshold: Any = self.threshold
        if self.costs is not None:
            costs = checks.listed(self.costs)
            if threshold is not None:
                raise InputError("Give threshold or costs, not both.")
            if len(costs) != 2 or not all(map(checks.is_positive, costs)):
                raise InputError(
                    "costs must be those of a false positive and of a false negative, both above "
                    f"zero, not {self.costs!r}."
                )
            threshold = costs[0] / sum(costs)
        if not checks.is_number(threshold):
            name = "threshold, if it is not a probability,"
            return checks.choice(threshold, name, (None, *_THRESHOLD_METRICS))
        if not 0 < threshold < 1:
            raise InputError(f"threshold must be between 0 and 1, not {float(threshold)!r}.")
        return float(threshold)

    def _blank_codes(self) -> dict[Any, list[str]]:
        """`na_values` as text, by column. Those under None are for all columns."""
        given = self.na_values
        by_column: Mapping[Any, Any] = given if isinstance(given, Mapping) else {None: given}
        return {
            name: list(map(as_text, checks.listed(codes)))
            for name, codes in by_column.items()
            if codes is not None
        }

    def _check_class_weight(self) -> None:
        if not isinstance(self.class_weight, Mapping):
            name = "class_weight, if it is not a mapping,"
            checks.choice(self.class_weight, name, (None, "balanced"))
            return
        for label, weight in self.class_weight.items():
            if not checks.is_positive(weight):
                raise InputError(
                    f"The class_weight of {label!r} must be above zero, not {weight!r}."
                )

    def _check_optimiser(self) -> None:
        if self.rate is not None and self.method not in ("gd", "adam"):
            raise InputError(f"rate is for the methods 'gd' and 'adam', not for {self.method!r}.")
        if self.rate is not None and not checks.is_positive(self.rate):
            raise InputError(f"rate must be a number above zero, not {self.rate!r}.")
        if self.steps is not None and self.method == "auto":
            raise InputError("steps is for the methods 'gd', 'adam', 'bfgs' and 'cg'.")
        if self.callback is not None and not callable(self.callback):
            raise InputError(f"callback must be a function of one step, not {self.callback!r}.")
