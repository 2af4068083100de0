"""A screen of 5,000 columns beside a loop over statsmodels, and a bootstrap beside rms."""

import functools
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.interfaces import in_r
from benchmarks.method import Contender, Outcome, Row


def _markers() -> tuple[Any, Any, Any]:
    """5,000 rows of 5,000 genotypes and ten covariates. A few of the genotypes have an effect."""
    generator = np.random.default_rng(0)
    markers = generator.binomial(2, generator.uniform(0.05, 0.5, 5_000), (5_000, 5_000)) * 1.0
    covariates = generator.normal(size=(5_000, 10))
    log_odds = covariates.sum(axis=1) / 4 + markers[:, :10].sum(axis=1) / 4 - 2
    return markers, 1 * (log_odds + generator.logistic(size=5_000) > 0), covariates


def _our_screen(data: Any, _: float) -> Outcome:
    import logitlab as ll

    found = ll.screen(data[0], data[1], adjust=data[2])
    return Outcome(found["coef"] / found["se"])


def _their_screen(data: Any, _: float) -> Outcome:
    """Each fit starts from that of the covariates, as logitlab's do."""
    from statsmodels.api import Logit

    design, found = np.column_stack([np.ones(len(data[1])), data[2], data[0][:, 0]]), []
    start = np.append(Logit(data[1], design[:, :-1]).fit(disp=0).params, 0.0)
    for column in data[0].T:
        design[:, -1] = column
        found.append(Logit(data[1], design, check_rank=False).fit(start, disp=0).tvalues[-1])
    return Outcome(np.array(found))


def _our_bootstrap(data: Any, _: float) -> Outcome:
    import logitlab as ll

    return Outcome(ll.fit(*data, lam=0).validate(bootstrap=1_000)["corrected"][0])


def _their_bootstrap(data: Any, _: float) -> Outcome:
    seconds, auc = in_r("validate.R", values=data[0], labels=data[1])
    return Outcome(auc, seconds=seconds)


ROWS = {
    "screen": Row(
        _markers,
        {
            "logitlab": Contender(_our_screen, "logitlab", False),
            "statsmodels": Contender(_their_screen, "statsmodels", False),
        },
        lambda _, outcome: np.square(outcome.result).sum(),
        target=20,
    ),
    "bootstrap": Row(
        functools.partial(datasets.gaussian, 1_000, 20),
        {
            "logitlab": Contender(_our_bootstrap, "logitlab", False),
            "rms": Contender(_their_bootstrap, "Rscript", False, start_up=10),
        },
        lambda _, outcome: outcome.result,
        target=10,
        slack=0.01,
    ),
}
