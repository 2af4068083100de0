"""One conformance test holds every kind of design to its dense form."""

import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from scipy.special import expit

from logitlab.design import matrix_design, sparse_design
from logitlab.design.compressed import CompressedDesign
from logitlab.design.joined import JoinedDesign
from logitlab.design.sparse import Compressed
from logitlab.design.tiled import TiledDesign
from logitlab.losses import Binomial, Multinomial, Response

ROWS = 157


def dense(build, columns, dtype=float, order="C"):
    def make(generator):
        values = generator.integers(0, 200, (ROWS, columns)).astype(dtype, order=order)
        centre, scale = generator.uniform(50, 150, columns), generator.uniform(0, 0.02, columns)
        plain = np.column_stack([(values - centre) * scale, np.ones(ROWS)])
        return build(values, centre, scale, True), plain

    return make


def compiled(matrix, intercept):
    return CompressedDesign(matrix, np.arange(ROWS), float(intercept), slice(0, 0))


def sparse(build):
    def make(generator):
        values = generator.normal(size=(ROWS, 40)) * (generator.random((ROWS, 40)) < 0.1)
        scale = generator.random(40)
        matrix = Compressed.of_csr(scipy.sparse.csr_array(values), np.zeros(40), scale)
        return build(matrix, True), np.column_stack([values * scale, np.ones(ROWS)])

    return make


def coded(build):
    def make(generator):
        codes = generator.integers([-1, 4], [4, 10], (ROWS, 2), np.int32)
        plain = np.eye(11)[codes].sum(axis=1)
        plain[:, -1] = 1
        return build(Compressed.of_codes(codes, 10), True), plain

    return make


def joined(left, right):
    def make(generator):
        numbers, plain = dense(lambda *given: left(*given[:3], False), 11)(generator)
        indicators, more = coded(right)(generator)
        return JoinedDesign(numbers, indicators), np.hstack([plain[:, :-1], more])

    return make


KINDS = {
    "sparse": sparse(sparse_design),
    "sparse compiled": sparse(compiled),
    "coded": coded(sparse_design),
    "coded compiled": coded(compiled),
    "joined": joined(matrix_design, sparse_design),
    "joined compiled": joined(TiledDesign.over, compiled),
    "array": dense(matrix_design, 11),
    "tiled": dense(TiledDesign.over, 11),
    "tiled narrow": dense(TiledDesign.over, 3),
    "tiled whole lanes": dense(TiledDesign.over, 16),
    "tiled wide": dense(TiledDesign.over, 300),
    "tiled by column": dense(TiledDesign.over, 11, order="F"),
    "tiled uint8": dense(TiledDesign.over, 11, np.uint8),
    "tiled float32": dense(TiledDesign.over, 11, np.float32),
}
SUBSETS = {"all": slice(None), "run": slice(5, 140), "scattered": np.arange(1, ROWS, 3)}


@pytest.fixture(params=[(kind, subset) for kind in KINDS for subset in SUBSETS], ids=" ".join)
def pair(request):
    design, plain = KINDS[request.param[0]](np.random.default_rng(0))
    rows = SUBSETS[request.param[1]]
    return design.take(rows), plain[rows]


@pytest.mark.parametrize("outputs", [1, 2, 5, 11])
def test_products(pair, outputs):
    design, plain = pair
    generator = np.random.default_rng(1)
    coefs = generator.normal(size=(outputs, design.width))
    weights = generator.random((outputs, design.rows))
    assert (design.rows, design.width) == plain.shape
    assert design.times(coefs) == approx(coefs @ plain.T)
    assert design.times(coefs, squared=True) == approx(coefs @ plain.T**2)
    assert design.transpose_times(weights) == approx(weights @ plain)
    assert design.moments(weights, 3) == approx(np.stack([weights @ plain**k for k in (1, 2, 4)]))


def test_gram_matrices(pair):
    design, plain = pair
    generator = np.random.default_rng(2)
    weights, columns = generator.random(design.rows), np.arange(0, design.width, 2)
    gram = (plain.T * weights) @ plain
    assert np.allclose(design.scaled_rows(weights, np.float64), plain * weights[:, None])
    assert np.allclose(design.gram(weights, np.float64), gram)
    assert np.allclose(design.gram(weights, np.float32, columns), gram[::2, ::2], atol=1e-3)
    assert np.allclose(design.cross_gram(weights, columns), gram[:, ::2])
    weights = generator.random(design.width)
    assert np.allclose(design.row_gram(weights), (plain * weights) @ plain.T)


@pytest.mark.parametrize("classes", [2, 4])
def test_derivatives_match_finite_differences(pair, classes):
    design, _ = pair
    generator = np.random.default_rng(3)
    loss = Binomial() if classes == 2 else Multinomial(classes)
    labels = loss.encode(generator.integers(classes, size=design.rows))
    offset = generator.normal(size=(loss.outputs, design.rows))
    response = Response(labels, generator.random(design.rows), offset)
    coefs, step = generator.normal(0, 0.3, (2, loss.outputs, design.width))
    _, gradient, local = design.loss_and_gradient(loss, coefs, response)
    above, below = (
        design.loss_and_gradient(loss, coefs + size * step, response) for size in (1e-5, -1e-5)
    )
    assert np.vdot(gradient, step) == approx((above[0] - below[0]) / 2e-5)
    product = design.hessian_times(loss, step, response, local)
    assert product == approx((above[1] - below[1]) / 2e-5, abs=1e-6)


@pytest.mark.parametrize("kind", ["array", "tiled"])
@pytest.mark.parametrize("margin", [-800, -700, -40, -1, -1e-9, 0, 0.3, 5, 40, 700, 1e300])
def test_the_binomial_loss_is_accurate_in_both_tails(kind, margin):
    design, _ = KINDS[kind](np.random.default_rng(0))
    coefs = np.eye(design.width)[-1:] * margin
    value, gradient, local = design.loss_and_gradient(
        Binomial(), coefs, Response(np.ones(ROWS), np.ones(ROWS), None)
    )
    found = [value / ROWS, gradient[0, -1] / ROWS, local.curvature[0, 0]]
    exact = [np.logaddexp(0, -margin), -expit(-margin), expit(margin) * expit(-margin)]
    assert found == approx(exact, rel=1e-13, abs=1e-307)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("classes", [3, 300])
def test_the_loss_of_many_classes_is_accurate_in_confident_rows(classes, compiled):
    generator = np.random.default_rng(classes)
    margins = generator.normal(size=(classes, ROWS)) * np.geomspace(1e-6, 30, ROWS)
    labels = np.where(np.arange(ROWS) % 2, margins.argmax(axis=0), 1)
    weights, own = generator.random(ROWS), np.arange(classes)[:, None] == labels
    odds = np.exp(margins - margins[labels, np.arange(ROWS)])
    others = odds.sum(axis=0, where=~own)
    probabilities = odds / (1 + others)
    loss, response = Multinomial(classes, compiled), Response(labels, weights, None)
    _, slopes, local = loss.evaluate(margins, response)
    close = {"rel": 1e-12, "abs": 0}
    assert slopes == approx(weights * np.where(own, -others / (1 + others), probabilities), **close)
    of_own = weights * others / (1 + others) ** 2
    assert local.curvature.T[own.T] == approx(of_own, **close)
    assert local.curvature == approx(weights * probabilities * (1 - probabilities), abs=1e-14)
    some = np.arange(0, ROWS, 3)
    assert local.take(some).probabilities == approx(probabilities[:, some], **close)
    each = [loss.evaluate(margins[:, [row]], response.take([row]))[0] for row in range(ROWS)]
    assert each == approx(weights * np.log1p(others), **close)
