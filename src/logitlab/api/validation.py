"""Which rows validate a fit, and the account of what they chose."""

import numpy as np

from logitlab.api.options import Request, Validation
from logitlab.api.preparation import Prepared
from logitlab.data.features import Recipe
from logitlab.data.schema import Encoded
from logitlab.errors import InputError, counted, listing, warn
from logitlab.report.metrics import TITLES
from logitlab.tuning import search, splits
from logitlab.tuning.search import Choice, Fold
from logitlab.tuning.splits import TRAIN, VALIDATION

_USUAL_FOLDS = 5
# With this many rows, and this many outside the commonest class, one part chooses as well as folds.
_LARGE, _LARGE_MINORITY = 30_000, 2_500
_MANY_COEFFICIENTS = 100_000


def choose(prepared: Prepared, encoded: Encoded, recipes: list[Recipe], request: Request) -> Choice:
    lams, plan = request.candidates.lams, request.validation
    held_out = prepared.parts is not None and plan.shares is not None and plan.shares[VALIDATION]
    needed = request.candidates.are_several or isinstance(request.outcome.threshold, str)
    if lams and not needed and (held_out or not plan.wanted):
        return Choice(recipes[0], lams[0], plan.metric)
    folds, how = _folds(prepared, plan, encoded.numbers.shape[1])
    choice = search.choose(encoded, prepared.task, recipes, lams, folds, plan.metric, plan.one_se)
    return choice._replace(notes=[_account(choice, plan, how)])


def _folds(prepared: Prepared, validation: Validation, columns: int) -> tuple[list[Fold], str]:
    """The folds, and a few words for them."""
    rows, parts, _, task, *_ = prepared
    usable = task.weights > 0
    if parts is not None and (parts == VALIDATION).any():
        return [
            Fold(parts == TRAIN, np.flatnonzero((parts == VALIDATION) & usable))
        ], "the validation part"
    pool = np.flatnonzero(usable if parts is None else usable & (parts == TRAIN))
    codes, splitter = task.codes[pool], validation.splitter
    groups = None if rows.groups is None else rows.groups[pool]
    counts = np.bincount(codes)
    large = len(pool) >= (_LARGE if columns * task.classes < _MANY_COEFFICIENTS else _LARGE / 3)
    count = validation.folds or _USUAL_FOLDS
    if not validation.folds and large and len(pool) - counts.max() >= _LARGE_MINORITY:
        held = splitter.parts(codes, groups, (0.8, 0.2)) == 1
        masks, how = [(~held, held)], f"{counted(held.sum(), 'held-out row')}"
    else:
        masks = splitter.folds(codes, groups, count)
        how = counted(len(masks), "fold")
    found = []
    for fitted, held in masks:
        rescued = splits.rescue(fitted, codes, task.weights[pool])
        fitted[rescued], held[rescued] = True, False
        whole = np.zeros(len(usable), bool)
        whole[pool[fitted]] = True
        found += [Fold(whole, pool[held])] if held.any() else []
    if not found:
        raise InputError("There are too few rows or groups to hold some out. Give lam.")
    if rare := [
        label for label, size in zip(rows.target.levels, counts, strict=True) if size < count
    ]:
        warn(
            "These classes have fewer rows than there are folds, so validation says little "
            f"of them: {listing(rare)}."
        )
    how += " in row order" * splitter.ordered + ", keeping groups whole" * (groups is not None)
    return found, how


def _account(choice: Choice, validation: Validation, how: str) -> str:
    trials, recipe = choice.trials, choice.recipe
    if len(trials) == 1:
        return f"Validated on {how}."
    lams = sorted({trial.lam for trial in trials})
    chosen = [f"lam {choice.lam:g} (of {len(lams)}, from {lams[0]:g} to {lams[-1]:g})"] * (
        len(lams) > 1
    )
    chosen += [f"degree {max(recipe.orders)}"] * (len({trial.degree for trial in trials}) > 1)
    chosen += [f"standardize {recipe.standardize}"] * (
        len({trial.standardize for trial in trials}) > 1
    )
    chosen += [f"l1_ratio {recipe.shrinkage.l1_ratio:g}"] * (len({t.l1_ratio for t in trials}) > 1)
    rule = ", the simplest within one standard error of the best" * validation.one_se
    return f"Chose {' and '.join(chosen)} by {TITLES[validation.metric]} on {how}{rule}."
