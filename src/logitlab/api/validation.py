"""Whether held-out rows choose anything, and the account of what they chose."""

from logitlab.api.options import Request, Validation
from logitlab.api.preparation import Encoding, Prepared
from logitlab.data.features import Recipe
from logitlab.report.metrics import TITLES
from logitlab.tuning import search
from logitlab.tuning.search import Choice
from logitlab.tuning.splits import VALIDATION


def choose(
    prepared: Prepared, encoding: Encoding, recipes: list[Recipe], request: Request
) -> Choice:
    lams, plan = request.candidates.lams, request.validation
    has_part = plan.shares is not None and plan.shares[VALIDATION]
    needed = request.candidates.are_several or isinstance(request.outcome.threshold, str)
    if lams and not needed and (has_part or not plan.wanted):
        return Choice(recipes[0], lams[0], plan.metric)
    bench, how = prepared.bench(encoding, plan)
    choice = search.choose(bench, recipes, lams, plan.metric, plan.one_se)
    return choice._replace(notes=[_account(choice, plan, how)])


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
