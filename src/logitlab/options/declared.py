"""Every option of `fit`. Its signature, its docstring and the command's flags come from here."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from logitlab import limits
from logitlab.metrics import SCORES
from logitlab.options import kinds
from logitlab.options.kinds import COLUMN, NAMES, NUMBERS, SWITCH, WHOLE_NUMBERS, Kind, one_of
from logitlab.penalty import Standardize

Method = Literal["auto", "gd", "adam", "bfgs", "cg"]


class Declaration(NamedTuple):
    group: str  # its heading in --help
    kind: Kind | None  # None if only Python can give it
    help: str
    flags: str = ""  # if they do not follow from its name


def _option(group: str, default: Any, kind: Kind | None, help: str, flags: str = "") -> Any:
    return field(default=default, metadata={Declaration: Declaration(group, kind, help, flags)})


_penalty, _model, _shapes, _rows, _columns, _validation, _textbook = (
    functools.partial(_option, group)
    for group in (
        "Penalty",
        "Model",
        "Curves and pairs",
        "Rows",
        "Columns",
        "Validation",
        "Textbook optimisers",
    )
)


@dataclass(kw_only=True, repr=False, eq=False)
class Options:
    lam: float | Sequence[float] | Literal["auto"] = _penalty(
        "auto", NUMBERS, "The penalty, 1 / C, or values to choose from. 0 is maximum likelihood."
    )
    l1_ratio: float | Sequence[float] = _penalty(
        0.0, NUMBERS, "0 is ridge, 1 is lasso, between is the elastic net. A list is chosen from."
    )
    groups: Any = _penalty(
        None, kinds.GROUPS, "Terms that are zero together: 'columns' for each category's, or these."
    )
    penalty_weights: Any = _penalty(
        None, kinds.WEIGHTS, "They multiply the penalty of terms or groups. 0 lifts it."
    )
    standardize: Standardize | Sequence[Standardize] | Literal["auto"] = _penalty(
        "auto",
        kinds.SCALINGS,
        "The scale on which terms are penalised: unit standard deviation (true), one shared "
        "magnitude as suits pixels and counts ('shared'), or as given (false). A list is chosen "
        "from. 'auto' is true, but also tries false where most columns are rare, as words are.",
    )
    firth: bool = _penalty(
        False, SWITCH, "Firth's bias-reduced fit of two classes, which is finite if they separate."
    )

    degree: int | Sequence[int] = _model(
        1, WHOLE_NUMBERS, "Use all polynomial terms up to this degree. A list is chosen from."
    )
    orders: Sequence[int] | None = _model(None, WHOLE_NUMBERS, "Use only terms of these degrees.")
    expand: Sequence[str | int] | None = _model(None, NAMES, "Expand only these columns.")
    intercept: bool = _model(True, SWITCH, "Fit an intercept.")
    multiclass: Literal["multinomial", "ovr"] = _model(
        "multinomial", one_of("multinomial", "ovr"), "'ovr' fits each class against the rest."
    )
    positive: Any = _model(
        None,
        Kind("CLASS"),
        "The class whose log-odds a binary model describes. By default it is the larger number, "
        "true or yes, and otherwise the rarer class.",
    )
    threshold: float | str | None = _model(
        None,
        Kind("P|SCORE", NUMBERS.parse),
        "Predict the positive class from this probability on, or choose it on held-out rows by "
        "'f1', 'accuracy' or 'balanced_accuracy'.",
    )
    costs: tuple[float, float] | None = _model(
        None, NUMBERS, "The costs of a false positive and a false negative. They set the threshold."
    )

    curves: bool | Sequence[str | int] = _shapes(
        False,
        kinds.ALL_OR_NAMES,
        "A smooth curve for each number, or for these, and for each column its own shrinkage.",
    )
    pairs: bool | int | Sequence[Any] = _shapes(
        False,
        kinds.PAIRS,
        "The interactions of two columns that the data supports: all, at most so many, or these. "
        "It implies curves, unless bins is set.",
    )
    bins: bool | Sequence[str | int] = _shapes(
        False,
        kinds.ALL_OR_NAMES,
        "A few steps with round edges for each number, and merged levels; or for these columns.",
    )
    monotone: Mapping[Any, int] | None = _shapes(
        None, kinds.DIRECTIONS, "Columns that may only raise (1) or only lower (-1) the log-odds."
    )

    classes: Sequence[Any] | None = _rows(None, NAMES, "Use only the rows of these classes.")
    weights: Any = _rows(None, COLUMN, "Each row's weight. A weight of 3 is three rows.")
    weight_kind: Literal["count", "sampling"] | None = _rows(
        None, one_of(None, "count", "sampling"), "What the weights mean, for standard errors."
    )
    trials: Any = _rows(None, COLUMN, "Each row's trials. The target is then their successes.")
    offset: Any = _rows(None, COLUMN, "A known part of each row's log-odds.")
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = _rows(
        None, kinds.WEIGHTS, "'balanced', or weights for classes. They shift the probabilities."
    )
    base_rate: float | Literal["sample"] | Mapping[Any, float] | None = _rows(
        None,
        kinds.RATES,
        "The population's event rate, or its classes' shares, for a sample that was thinned. It "
        "corrects the intercept. 'sample' takes the rows' own, and so corrects for class_weight.",
    )
    memory: int | str | None = _rows(
        None, Kind("2GB"), "Stream files that need more than this. By default, half of the memory."
    )

    categorical: Sequence[str | int] = _columns((), NAMES, "Treat these columns as categories.")
    text: Sequence[str | int] = _columns((), NAMES, "Read these columns as words.")
    include: Sequence[str | int] = _columns(
        (), NAMES, "Use only these columns. Naming only ones that would be left out puts them back."
    )
    exclude: Sequence[str | int] = _columns((), NAMES, "Leave these columns out.")
    missing: Literal["impute", "drop", "error"] | None = _columns(
        None,
        one_of(None, "impute", "drop", "error"),
        "What to do with blanks in a table. By default 'drop' if lam is 0, and otherwise 'impute'.",
    )
    na_values: Sequence[Any] | Mapping[str, Any] | None = _columns(
        None, kinds.CODES, "More codes for a blank, in all columns or by column."
    )
    not_missing: Sequence[str] = _columns(
        (), NAMES, "Usual spellings of a blank, such as NA, that are levels or classes here."
    )
    merge_levels: bool = _columns(
        True, SWITCH, "Join levels, and classes, that differ only in spacing or letter case."
    )
    day_first: bool | None = _columns(
        None,
        SWITCH,
        "Whether 01/02/2024 is in February, if the column does not show it.",
        "--day-first/--month-first",
    )
    extremes: Literal["auto", "keep"] = _columns(
        "auto",
        one_of("auto", "keep"),
        "Where lam is 'auto' on a table, wild values are capped and a code such as -999 gets a "
        "term of its own. Other fits warn of them. 'keep' takes every number as it is.",
    )

    split: Sequence[float] | None = _validation(
        None, kinds.SHARES, "Shares of the rows to fit, to choose by (optional) and to test on."
    )
    cv: int | Literal["auto"] | None = _validation(
        None,
        kinds.FOLDS,
        "The number of folds. By default 5, or one validation part on large data. 'auto' "
        "validates in that way even if there is nothing to choose.",
    )
    group_by: Any = _validation(None, COLUMN, "Each row's group, which is held out as a whole.")
    ordered: bool = _validation(False, SWITCH, "Hold out later rows, and fit only earlier ones.")
    metric: str = _validation(
        "log_loss", Kind("SCORE", check=one_of(*SCORES).check), "The score to choose by."
    )
    one_se: bool = _validation(
        False, SWITCH, "Choose the simplest candidate within one standard error of the best."
    )
    test: Any = _validation(None, Kind("FILE"), "More data, to score the finished model on.")
    test_target: Any = _validation(None, Kind("COLUMN|FILE"), "Its labels, if they are elsewhere.")
    seed: int = _validation(0, kinds.whole_number(0), "The seed of splits, folds and samples.")

    method: Method = _textbook("auto", one_of(*get_args(Method)), "An optimiser to watch.")
    rate: float | None = _textbook(
        None, Kind("N", NUMBERS.parse), "The learning rate of 'gd' and 'adam'. By default 0.1."
    )
    steps: int | None = _textbook(
        None, kinds.whole_number(1, limits.MAX_STEPS), "The most steps to take. By default 1,000."
    )
    start: Any = _textbook(
        None, kinds.START, "A model to start from, or an intercept and coefficients."
    )
    callback: Callable[[Any], object] | None = _textbook(
        None, None, "A function that is called with a `Step` after each step."
    )


DECLARATIONS: dict[str, Declaration] = {
    name: option.metadata[Declaration]
    for name, option in Options.__dataclass_fields__.items()
    if option.metadata
}
