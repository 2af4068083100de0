"""Problems that nothing was tuned to, each beside its fastest peer and an independent minimum."""

import argparse
import functools
import statistics
import time
from typing import Any

import numpy as np

from benchmarks import lasso, ridge, shapes
from benchmarks.method import Contender, Outcome, Row, duration, measure
from benchmarks.minimum import Objective
from benchmarks.shapes import Drawn, Shape

HEADING = """\
| | Problem | logitlab | Fastest peer | Its time | Ratio | Passes | Gap / promise |
|--:|---|--:|---|--:|--:|--:|--:|"""


def logitlab(drawn: Drawn, _: float, l1_ratio: bool) -> Outcome:
    import logitlab as ll

    model = ll.fit(
        drawn.values if drawn.frame is None else drawn.frame,
        drawn.labels,
        lam=drawn.lam,
        l1_ratio=float(l1_ratio),
        weights=drawn.weights,
        categorical=() if drawn.frame is None else drawn.frame.columns[3:],
        standardize=False,
    )
    assert model.status == "converged"
    return Outcome((model.coef, model.intercept), model.passes)


def _peer(drawn: Drawn, tolerance: float, peer: Contender, is_lasso: bool) -> Outcome:
    started = time.perf_counter()
    values = drawn.values if drawn.frame is None else shapes.one_hot(drawn.frame, 3)
    encoding = time.perf_counter() - started
    if tolerance < 1e-4:  # float32 arithmetic gets no closer
        values = values.astype(float, copy=False)
    if not is_lasso:
        return peer.run(ridge.Problem(values, drawn.labels, drawn.lam, drawn.weights), tolerance)
    problem = lasso.Problem(values, drawn.labels, np.array([drawn.lam]), drawn.weights)
    found = peer.run(problem, tolerance)
    seconds = found.seconds and found.seconds + encoding  # a program times only its fit
    return Outcome([part[0] for part in found.result], seconds=seconds)


def _coefs(outcome: Outcome) -> Any:
    coef, intercept = outcome.result
    return np.column_stack([np.atleast_2d(coef), np.ravel(intercept)]).astype(float)


def objective(shape: Shape, drawn: Drawn) -> Objective:
    strengths = (0.0, drawn.lam) if shape.lasso else (drawn.lam, 0.0)
    return Objective(drawn.values, drawn.labels, drawn.weights, *strengths)


def row(shape: Shape, is_compiled: bool = True) -> Row:
    binary, weighted = shape.classes == 2, shape.quirk == "weights"
    coefficients = shape.terms * (1 if binary else shape.classes)
    if shape.lasso:
        peers = lasso.peers(binary, square_fits=coefficients < 5_000)
    else:
        first = "newton-cholesky" if coefficients < 300 else "newton-cg"
        peers = ridge.peers(binary, first, square_fits=coefficients < 5_000)
    contenders = {
        name: peer._replace(run=functools.partial(_peer, peer=peer, is_lasso=shape.lasso))
        for name, peer in peers.items()
        if not (weighted and peer.package == "liblinear")
    }
    ours = Contender(functools.partial(logitlab, l1_ratio=shape.lasso), "logitlab", False)
    found = Row(
        functools.partial(shapes.draw, shape),
        {"logitlab": ours} | contenders,
        lambda drawn, outcome: objective(shape, drawn)(_coefs(outcome)),
        target=1,
    )
    return ridge.after_many_fits(found) if is_compiled else found


def share_of_promise(shape: Shape) -> float:
    """How far logitlab ends above the independent minimum. Over 1 breaks the promise."""
    drawn = shapes.draw(shape)
    function, coefs = objective(shape, drawn), _coefs(logitlab(drawn, 0, shape.lasso))
    value = function(coefs)
    return (value - function.least(coefs, 1 if function.is_large else 8)) / min(1e-7 * value, 1e-3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="only these problems")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="interleaved runs of each side")
    parser.add_argument("--limit", type=float, default=60, help="seconds for one run of a peer")
    parser.add_argument("--fresh", action="store_true", help="as in a process's first small fits")
    arguments = parser.parse_args()
    problems, ratios = shapes.shapes(arguments.seed), []
    print(HEADING, flush=True)
    for number in arguments.numbers or range(len(problems)):
        shape = problems[number]
        make = functools.partial(row, shape, not arguments.fresh)
        found = measure(str(number), make, arguments.runs, arguments.limit, enough=40)
        promise = share_of_promise(shape)
        ours, theirs = found.ours, found.theirs
        ratios.append(found.ratio)
        cells = [number, shape, duration(ours.seconds), found.peer, duration(theirs.seconds)]
        cells += [f"{found.ratio:.2f}", f"{ours.passes:g}", f"{promise:.0e}" if promise else 0]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
