"""Whether held-out rows choose anything, and the account of what they chose."""

from logitlab.dataset.preparation import Encoding, Prepared
from logitlab.dataset.splits import VALIDATION
from logitlab.options.request import Request
from logitlab.report.metrics import TITLES
from logitlab.training import search
from logitlab.training.features import Candidate
from logitlab.training.search import Choice


def choose(
    prepared: Prepared, encoding: Encoding, candidates: list[Candidate], request: Request
) -> Choice:
    lams, plan = request.lams, request
    has_part = plan.shares is not None and plan.shares[VALIDATION]
    needed = request.has_several_candidates or isinstance(request.threshold, str)
    if lams and not needed and (has_part or not (plan.cv is not None)):
        return Choice(candidates[0], lams[0], plan.metric)
    bench, how = prepared.bench(encoding, plan)
    choice = search.choose(bench, candidates, lams, plan.metric, plan.one_se)
    return choice._replace(notes=[_account(choice, plan, how)])


def _account(choice: Choice, validation: Request, how: str) -> str:
    trials, candidate = choice.trials, choice.candidate
    if len(trials) == 1:
        return f"Validated on {how}."
    lams = sorted({trial.lam for trial in trials})
    values = {
        "lam": f"{choice.lam:g} (of {len(lams)}, from {lams[0]:g} to {lams[-1]:g})",
        "degree": candidate.terms.degree,
        "standardize": candidate.standardize,
        "l1_ratio": f"{candidate.shrinkage.l1_ratio:g}",
    }
    varied = [name for name in values if len({getattr(trial, name) for trial in trials}) > 1]
    chosen = [f"{name} {values[name]}" for name in varied]
    rule = ", the simplest within one standard error of the best" * validation.one_se
    return f"Chose {' and '.join(chosen)} by {TITLES[validation.metric]} on {how}{rule}."
