"""Lasso, elastic net and group lasso, against CVXPY and against their optimality conditions."""

import json
import warnings

import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from scipy.special import softmax

import logitlab as ll
from logitlab.kernels import compiled_quadratic, tiers
from logitlab.solvers.costs import Costs
from oracles import T, as_scores, line, log_loss, minimum, simulate, tab

LASSO = {"l1_ratio": 1, "standardize": False}


def blocks_of(coef, groups, weights):
    """Each block's mask among the coefficients, and its weight."""
    if groups is None:
        weights = np.broadcast_to(1.0 if weights is None else weights, coef.shape).ravel()
        return zip(np.eye(coef.size, dtype=bool).reshape(-1, *coef.shape), weights, strict=True)
    masks = [np.broadcast_to(groups == group, coef.shape) for group in np.unique(groups)]
    return [(mask, mask[0].sum() ** 0.5) for mask in masks]


def convex_minimum(values, labels, lam, ratio, weights, groups, penalty_weights):
    cvxpy = pytest.importorskip("cvxpy")
    count = labels.max() + 1
    coef, intercept = (
        cvxpy.Variable((1 if count == 2 else count, values.shape[1])),
        cvxpy.Variable((1, count)),
    )
    scores = values @ coef.T
    if count == 2:
        losses = cvxpy.logistic(cvxpy.multiply(1 - 2 * labels, scores[:, 0] + intercept[0, 0]))
    else:
        scores = scores + np.ones((len(labels), 1)) @ intercept
        own = cvxpy.sum(cvxpy.multiply(scores, np.eye(count)[labels]), axis=1)
        losses = cvxpy.log_sum_exp(scores, axis=1) - own
    if groups is None:
        norms = cvxpy.sum(cvxpy.abs(coef) @ penalty_weights)
    else:
        norms = sum(
            (groups == g).sum() ** 0.5 * cvxpy.norm(coef[:, groups == g], "fro")
            for g in set(groups)
        )
    ridge = cvxpy.sum(cvxpy.square(coef) @ penalty_weights) / 2
    problem = cvxpy.Problem(
        cvxpy.Minimize(weights @ losses + lam * (ratio * norms + (1 - ratio) * ridge))
    )
    with warnings.catch_warnings(action="ignore"):
        return problem.solve("CLARABEL"), coef.value


def without_gram_matrices(monkeypatch):
    """A fit then goes on to rounding level by products, as a small one does by its Gram matrix."""
    monkeypatch.setattr("logitlab.solvers.nonsmooth.directions.NEGLIGIBLE", np.inf)
    monkeypatch.setattr(Costs, "gram_model", lambda *_: (np.inf, np.inf))


@pytest.fixture(params=["plain", "compiled", "products"])
def engine(request, monkeypatch):
    kernels = tiers._PLAIN if request.param == "plain" else compiled_quadratic
    monkeypatch.setattr(tiers, "for_working_set", lambda _: kernels)
    if request.param == "products":
        without_gram_matrices(monkeypatch)


@pytest.mark.parametrize("ratio", [1, 0.4])
@pytest.mark.parametrize(
    "kind", ["dense", "sparse", "wide", "weighted", "multinomial", "grouped", "grouped multinomial"]
)
def test_against_cvxpy(kind, ratio, engine):
    rows, columns = (25, 60) if kind == "wide" else (120, 9)
    values, labels = simulate(3, rows, columns, 3 if "multinomial" in kind else 2)
    values *= np.abs(values) > (kind == "sparse")
    weights = 1.0 + np.arange(rows) % 3 * (kind == "weighted")
    each = np.arange(columns) % 3 * 1.0 if kind == "weighted" else np.ones(columns)
    groups = np.arange(columns) % 4 if "grouped" in kind else None
    data = scipy.sparse.csr_array(values) if kind == "sparse" else values
    form = {"groups": groups} if groups is not None else {"penalty_weights": each}
    model = ll.fit(data, labels, lam=3, l1_ratio=ratio, standardize=False, weights=weights, **form)
    least, coef = convex_minimum(values, labels, 3, ratio, weights, groups, each)
    assert model.history[-1] * weights.sum() == approx(least, rel=1e-7)
    assert np.atleast_2d(model.coef) == approx(coef, abs=1e-3)
    assert np.array_equal(np.atleast_2d(model.coef) == 0, np.abs(coef) < 1e-5)


def imbalance(values, labels, coef, intercept, lam, ratio=1, groups=None, weights=None, units=1):
    """The worst breach of the optimality conditions, as a share of lam."""
    coef = np.atleast_2d(coef)
    margins = values @ coef.T + intercept
    scores = as_scores(margins[:, 0] if len(coef) == 1 else margins)
    residuals = (softmax(scores, axis=1) - np.eye(scores.shape[1])[labels])[:, -len(coef) :]
    coef, each = coef * units, 1 if weights is None else weights
    centred = (values.T @ residuals).T - np.outer(residuals.sum(axis=0), values.mean(axis=0))
    gradient = centred / units + lam * (1 - ratio) * each * coef
    if groups is None:
        strength = lam * ratio * each
        off = np.where(
            coef, np.abs(gradient + strength * np.sign(coef)), np.abs(gradient) - strength
        )
        return max(off.max(), np.abs(residuals.sum(axis=0)).max()) / lam
    worst = np.abs(residuals.sum(axis=0)).max()
    for group in np.unique(groups):
        own, pull = coef[:, groups == group], gradient[:, groups == group]
        strength, size = lam * ratio * own.shape[1] ** 0.5, np.linalg.norm(own)
        off = (
            np.linalg.norm(pull + strength * own / size)
            if size
            else np.linalg.norm(pull) - strength
        )
        worst = max(worst, off)
    return worst / lam


def check_a_random_problem(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.choice([30, 200]), random.choice([1, 5, 30])
    values, labels = simulate(seed, rows, columns, random.choice([2, 3, 4]))
    labels = np.unique(labels, return_inverse=True)[1]
    values = values * 10.0 ** random.integers(-3, 4, columns) + random.choice([0, 100])
    if seed % 5 == 0:
        values[:, -1] = values[:, 0]
    lam, ratio = 10 ** random.uniform(-1.5, 1), random.choice([1, 0.5, 0.05])
    groups = random.integers(0, 4, columns) if seed % 3 == 0 else None
    each = random.choice([0.5, 2], columns) if seed % 3 == 1 else None
    model = ll.fit(values, labels, lam=lam, l1_ratio=ratio, groups=groups, penalty_weights=each)
    form = lam, ratio, groups, each, values.std(axis=0)
    assert model.status == "converged"
    assert imbalance(values, labels, model.coef, model.intercept, *form) < 1e-5


@pytest.mark.parametrize("seed", range(60))
def test_the_optimality_conditions_hold(seed, small_solver):
    check_a_random_problem(seed)


@pytest.mark.parametrize("seed", range(60))
def test_they_hold_when_the_hessian_is_never_built(seed, monkeypatch):
    without_gram_matrices(monkeypatch)
    check_a_random_problem(seed)


@pytest.mark.parametrize("kind", ["tall", "wide", "text", "classes", "groups"])
def test_large_fits_and_screened_paths_miss_no_term(kind):
    shape = {"tall": (80_000, 30), "wide": (80, 3_000), "text": (3_000, 1), "classes": (1_500, 120)}
    values, labels = simulate(1, *shape.get(kind, (600, 300)), 4 if kind == "classes" else 2)
    if kind == "text":
        values = scipy.sparse.random_array(
            (3_000, 25_000), density=0.009, random_state=np.random.default_rng(0), format="csr"
        )
        labels = (values[:, :300].sum(axis=1) > 1.3) * 1
    groups = np.arange(300) // 3 if kind == "groups" else None
    path = ll.path(values, labels, count=25, lowest=0.03, groups=groups, standardize=False)
    assert (path.nonzero[0], set(path.statuses)) == (0, {"converged"})
    assert path.nonzero[1] > 0
    for at in range(0, 25, 4):
        assert (
            imbalance(
                values, labels, path.coefs[at], path.intercepts[at], path.lams[at], groups=groups
            )
            < 0.02
        )
    model = path.model(path.lams[-1])

    def value(coef, intercept):
        sizes = coef if groups is None else 3**0.5 * np.linalg.norm(coef.reshape(-1, 3), axis=1)
        loss = log_loss(as_scores(values @ coef.T + intercept), labels, np.ones(len(labels)))
        return loss + model.lam * np.abs(sizes).sum()

    assert value(path.coefs[-1], path.intercepts[-1]) == approx(
        value(model.coef, model.intercept), rel=1e-7
    )


def test_a_term_that_screening_leaves_out_is_found():
    """A suppressor has no pull at first, and a great deal once its partner is in."""
    random = np.random.default_rng(0)
    values, (signal, noise) = random.normal(size=(2_000, 60)), random.normal(size=(2, 2_000))
    labels = (3 * signal + random.logistic(size=2_000) > 0) * 1
    noise -= np.polyval(np.polyfit(labels, noise, 1), labels)
    values[:, 0], values[:, 1] = signal + noise, 30 * noise
    path = ll.path(values, labels, count=30, lowest=0.1, standardize=False)
    assert path.coefs[1, 1] < 0
    assert (
        max(
            imbalance(values, labels, *one)
            for one in zip(path.coefs, path.intercepts, path.lams, strict=True)
        )
        < 0.02
    )


def test_the_known_answers(engine):
    assert line(ll.fit(*T, lam=0.5, **LASSO)) == approx([-0.510826, 1.021651], abs=1e-6)
    for lam in (1, 1.5):
        assert ll.fit(*T, lam=lam, **LASSO).coef[0] == 0
    assert line(ll.fit(*tab(9, 1, 9, 1), lam=0.1, **LASSO)) == approx([-2.197225, 0], abs=1e-6)


def test_a_wide_sparse_model_costs_its_non_zeros(tmp_path):
    padded = scipy.sparse.hstack([T[0], scipy.sparse.csr_array((8, 199_999))], "csr")
    model = ll.fit(padded, T[1], lam=0.5, **LASSO)
    model.save(tmp_path / "m")
    loaded = ll.load(tmp_path / "m")
    assert line(loaded)[:2] == approx([-0.510826, 1.021651], abs=1e-6)
    assert (tmp_path / "m").stat().st_size < 20_000
    assert loaded.predict_proba(padded.toarray()) == approx(model.predict_proba(padded))
    assert (len(loaded.terms), len(str(loaded.summary()).splitlines()) < 12) == (200_000, True)


def test_chips_under_the_unsquared_norm(data):
    model = ll.fit(
        data / "ex2data2.txt", "last", degree=6, lam=1, groups=[0] * 27, penalty_weights=1, **LASSO
    )
    assert model.history[-1] == approx(0.436967, abs=5e-7)
    assert model.scores["train"].confusion.trace() == 99


@pytest.mark.parametrize("shift", [0, 50])
def test_polynomial_terms_are_penalised_as_they_are(shift):
    values, labels = simulate(0, 200, 2)
    model = ll.fit(values + shift, labels, lam=1, l1_ratio=1, degree=4)
    terms = ll.polynomial_terms(values + shift, 4)[0]
    assert imbalance(terms, labels, model.coef, model.intercept, 1, units=terms.std(axis=0)) < 1e-5
    assert model.decision_function(values + shift) == approx(terms @ model.coef + model.intercept)


def table(rows=400):
    random = np.random.default_rng(0)
    columns = {"useful": random.choice(list("abc"), rows), "x": random.normal(size=rows)}
    columns |= {"useless": random.choice(list("pqrs"), rows), "z": random.normal(size=rows)}
    return columns, 2.0 * (columns["useful"] == "a") + columns["x"] + random.logistic(size=rows) > 1


def test_groups_and_weights_by_name():
    model = ll.fit(*table(), lam=8, l1_ratio=1, groups="columns")
    assert (model.coef != 0).tolist() == [True] * 4 + [False] * 5
    for groups in (
        [["useful"], ["useless"]],
        [0, 0, 0, 1, 2, 2, 2, 2, 3],
        {"u": "useful", "v": ["useless"]},
    ):
        assert ll.fit(*table(), lam=8, l1_ratio=1, groups=groups).coef == approx(model.coef)
    freed = ll.fit(*table(), lam=1e4, l1_ratio=1, penalty_weights={"z": 0, "useful=a": 0})
    assert np.flatnonzero(freed.coef).tolist() == [0, 8]
    assert "except 2 terms" in str(freed)


@pytest.mark.parametrize("shape", [(100, 4), (300, 2_500)])
def test_a_ridge_takes_penalty_weights_too(shape):
    values, labels = simulate(0, *shape)
    each = np.append(0, 1 + np.arange(shape[1] - 1) % 2)
    model = ll.fit(values, labels, lam=20, penalty_weights=each, standardize=False)
    assert model.status == "converged"
    assert imbalance(values, labels, model.coef, model.intercept, 20, 0, None, each) < 1e-3
    if shape[1] < 10:
        assert model.history[-1] * 100 == approx(minimum(values, labels, 20.0 * each))


@pytest.mark.parametrize("ratio", [0, 1])
def test_only_an_unpenalised_term_can_separate(ratio, small_solver):
    values, labels = tab(2, 2, 0, 4)
    values = np.column_stack([values, [1, 2, 3, 4, 1, 2, 4, 3]])
    options = {"lam": 0.1, "l1_ratio": ratio}
    assert ll.fit(values, labels, penalty_weights=[1, 0], **options).status == "converged"
    with pytest.warns(ll.FitWarning, match="separated"):
        ll.fit(values, labels, penalty_weights=[0, 1], **options)


def test_an_even_number_of_classes_still_has_one_answer(small_solver):
    values, labels = simulate(2, 300, 6, 4)
    first, second = (ll.fit(values[::way], labels[::way], lam=0.3, **LASSO) for way in (1, -1))
    assert first.coef == approx(second.coef, abs=1e-6)
    assert first.intercept.sum() == approx(0, abs=1e-9)


def test_one_against_the_rest():
    values, labels = simulate(0, 200, 6, 3)
    model = ll.fit(values, labels, lam=5, l1_ratio=0.7, multiclass="ovr")
    assert model.coef[2] == approx(ll.fit(values, labels == 2, lam=5, l1_ratio=0.7).coef)
    path = ll.path(values, labels, lams=[5], l1_ratio=0.7, multiclass="ovr")
    assert path.coefs[0] == approx(model.coef, abs=1e-3)


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_a_path_keeps_the_order_of_its_lams(ratio, small_solver):
    path = ll.path(*table(), lams=[1, 20, 5], l1_ratio=ratio)
    for lam, coef in zip([1, 20, 5], path.coefs, strict=True):
        model = ll.fit(*table(), lam=lam, l1_ratio=ratio)
        assert (coef, path.terms) == (approx(model.coef, abs=2e-3), model.terms)


def test_a_path_starts_where_the_penalised_terms_do():
    values, labels = simulate(0, 200, 5)
    options = {"penalty_weights": [0, 1, 2, 1, 1], "offset": values[:, 1], "l1_ratio": 0.5}
    top = ll.path(values, labels, count=1, **options).lams[0]
    assert ll.path(values, labels, lams=[top * 1.001, top * 0.999], **options).nonzero.tolist() == [
        1,
        2,
    ]


def test_tuning_finds_the_few_terms_that_matter(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 100))
    labels = values[:, :3].sum(axis=1) + np.random.default_rng(1).logistic(size=200) / 2 > 0
    model = ll.fit(values, labels, l1_ratio=[0, 0.2, 1], one_se=True)
    assert (model.l1_ratio, model.coef[:3].all(), np.count_nonzero(model.coef) < 20) == (
        1,
        True,
        True,
    )
    model.save(tmp_path / "m")
    named = ll.plot.path(ll.load(tmp_path / "m"), top=3).get_legend().texts
    assert {text.get_text() for text in named} == {"x1", "x2", "x3"}
    model.report(tmp_path / "r.html")
    assert "Which terms enter" in (tmp_path / "r.html").read_text()
    path = ll.path(values, labels, cv=5, count=30)
    assert path.lam == min(path.trials, key=lambda trial: trial.score).lam == path.model().lam
    assert len(ll.plot.path(path).lines) > 10


def test_gradient_descent_takes_the_subgradient_zero_at_zero():
    values, labels = simulate(0, 100, 3)
    smooth, theta = ll.Objective(values, labels), np.zeros(4)
    for _ in range(5):
        theta = theta - 0.1 * (smooth(theta)[1] + 4 / 100 * np.sign(theta) * [0, 1, 1, 1])
    with pytest.warns(ll.FitWarning, match="stopped"):
        assert line(ll.fit(values, labels, lam=4, method="gd", steps=5, **LASSO)) == approx(theta)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 2}, "from 0"),
        ({"groups": "columns"}, "l1_ratio above 0"),
        ({"l1_ratio": 1, "groups": [0, 1]}, "each of the 9 terms"),
        ({"l1_ratio": 1, "groups": [["x"], ["x", "z"]]}, "more than one"),
        ({"penalty_weights": {"y": 1}}, "'y'"),
        ({"penalty_weights": -1}, "not negative"),
        ({"penalty_weights": [1, 2]}, "each of the 9 terms"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(*table(), lam=1, **options)


def test_the_command_line(run, tmp_path):
    columns, labels = table()
    rows = zip(*columns.values(), labels, strict=True)
    (tmp_path / "d.csv").write_text(
        "\n".join(",".join(map(str, row)) for row in [[*columns, "y"], *rows])
    )
    flags = "--lam 8 --l1-ratio 1 --groups useful,x+z --penalty-weights x+z=0.5,useless=p=0 --json"
    found = json.loads(run("fit", "d.csv", "--target", "y", *flags.split()).stdout)
    form = {"groups": [["useful"], ["x", "z"]], "penalty_weights": {"x": 0.5, "useless=p": 0}}
    assert found["coef"] == approx(ll.fit(columns, labels, lam=8, l1_ratio=1, **form).coef)


@pytest.mark.parametrize("kind", ["heavy tails", "heavy weights"])
def test_a_step_that_runs_wild_does_not_slow_the_rest_of_the_fit(kind):
    random = np.random.default_rng(1)
    values = random.normal(size=(3_000, 150)) + 20 * random.normal(size=(3_000, 1))
    weights = random.lognormal(0, 2, 3_000) if kind == "heavy weights" else None
    values = (
        values * random.standard_t(1.5, values.shape) if weights is None else 1.0 * (values > 0)
    )
    labels = values[:, :3] @ [3, -2, 1] + random.logistic(size=3_000) > 0
    options = {"lam": 10, "l1_ratio": 0.5} if weights is None else {"lam": 1e-5, "l1_ratio": 1}
    model = ll.fit(values, labels, weights=weights, standardize=False, extremes="keep", **options)
    assert model.status == "converged"
    assert model.passes < (100 if weights is None else 500)


@pytest.mark.parametrize("rows", [300, 6000])
@pytest.mark.parametrize("groups", [None, np.arange(40) // 4])
def test_a_tiny_lam_on_nearly_identical_columns_is_proven(rows, groups):
    values, labels = simulate(3, rows, 20, strength=0.5)
    noise = np.random.default_rng(0).normal(size=values.shape) + 0.1 * labels[:, None]
    both, lam = np.hstack([values, values + 1e-4 * noise]), 1e-8
    model = ll.fit(both, labels, lam=lam, groups=groups, **LASSO)
    assert model.status == "converged"
    assert np.abs(model.coef).max() > 500
    # The same span in orthogonal columns gives the least loss, from which the penalty adds little.
    apart = ll.fit(np.hstack([values, noise]), labels, lam=0)
    losses = [
        rows * one.evaluate(*data).log_loss
        for one, data in ((model, (both, labels)), (apart, (np.hstack([values, noise]), labels)))
    ]
    assert losses[0] == approx(losses[1], rel=1e-7)
