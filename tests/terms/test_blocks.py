"""One conformance test for every kind of term. A new kind must add a case here."""

import json

import numpy as np
import pandas
import pytest
from pytest import approx

import logitlab as ll
from logitlab.arrays import as_dense
from logitlab.design.expanded import Expansion
from logitlab.io.file import Hints
from logitlab.io.reading import as_table
from logitlab.model import codec
from logitlab.terms.block import Block

random = np.random.default_rng(0)
ROWS = 400
DATA = pandas.DataFrame(
    {
        "g": random.choice(list("abc"), ROWS),
        "x": random.normal(1, 1, ROWS),
        "h": random.choice(["u", "v"], ROWS),
        "z": random.uniform(1, 3, ROWS),
    }
)
DATA["y"] = 1 * (DATA.x + (DATA.g == "b") + random.logistic(size=ROWS) > 1)
DATA["round"] = np.where(DATA.y & (DATA.z > 1.5), 1, random.choice([0, 3], ROWS, p=[0.7, 0.3]))
DATA["round"] = np.where(DATA.z > 2.8, 1, DATA["round"])
DATA["note"] = random.choice(["Red!", "blue"], ROWS)
G, H = (pandas.get_dummies(DATA[name], dtype=float) for name in "gh")
X, Z = DATA.x, DATA.z

# Each case gives `fit`'s arguments, and by name the columns that its kind of block must make.
CASES = {
    "numeric": ({"target": "y", "exclude": ["round", "note"]}, {"x": X, "z": Z}),
    "category": (
        {"target": "y ~ g:h"},
        {f"g={g}:h={h}": G[g] * H[h] for g in "abc" for h in "uv"},
    ),
    "polynomial": (
        {"target": "y", "degree": 2, "exclude": ["round", "note"]},
        {"x": X, "z": Z, "x^2": X**2, "x z": X * Z, "z^2": Z**2},
    ),
    "formula": (
        {"target": "y ~ center(x):h + log(z):g"},
        {f"center(x):h={h}": (X - X.mean()) * H[h] for h in "uv"}
        | {f"log(z):g={g}": np.log(Z) * G[g] for g in "abc"},
    ),
    "smooth": (
        {"target": "y ~ s(round)"},
        {
            f"round@{knot}": np.interp(DATA["round"], [0, 1, 3], np.eye(3)[at])
            for at, knot in enumerate([0, 1, 3])
        },
    ),
    "text": (
        {"target": "y", "text": "note", "include": "note"},
        {"note=red": 1.0 * (DATA.note == "Red!"), "note=blue": 1.0 * (DATA.note == "blue")},
    ),
}


def dense(block, encoded):
    values = block.values(encoded)
    if block.is_coded:
        return 1.0 * (values[:, None] == np.arange(block.width))
    assert isinstance(values, Expansion) == block.is_lazy
    return values.held() if block.is_lazy else as_dense(values)


def encoded_for(terms, data):
    return terms.schema.read(as_table(data, Hints()), [])[0]


@pytest.fixture(params=CASES)
def case(request):
    arguments, expected = CASES[request.param]
    model = ll.fit(DATA, lam=1, **arguments)
    terms = model._record.terms
    blocks = [block for block in terms.blocks if block.kind == request.param]
    return model, terms, blocks, expected


def test_every_kind_has_a_case():
    assert {kind.kind for kind in Block.__subclasses__()} == set(CASES)


def test_each_name_goes_with_its_values(case):
    _, terms, blocks, expected = case
    encoded, found = encoded_for(terms, DATA), {}
    for block in blocks:
        found |= dict(zip(block.names(terms.schema), dense(block, encoded).T, strict=True))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name] == approx(np.asarray(values))


def test_a_row_does_not_depend_on_the_others(case):
    _, terms, blocks, _ = case
    whole, some = encoded_for(terms, DATA), encoded_for(terms, DATA[5:8])
    for block in blocks:
        assert dense(block, some) == approx(dense(block, whole)[5:8])


def test_a_term_moves_with_its_inputs_and_no_others(case):
    _, terms, blocks, _ = case
    schema = terms.schema
    for at, name in enumerate(schema.inputs.names):
        changed = encoded_for(terms, DATA.assign(**{name: np.roll(DATA[name], 1)}))
        for block in blocks:
            moved = (dense(block, changed) != dense(block, encoded_for(terms, DATA))).any(axis=0)
            assert moved.tolist() == (block.inputs(schema) == at).any(axis=1).tolist()


def test_what_it_says_of_its_terms_is_true(case):
    _, terms, blocks, _ = case
    schema, encoded = terms.schema, encoded_for(terms, DATA)
    for block in blocks:
        values, inputs = dense(block, encoded), block.inputs(schema)
        assert len(block.degrees) == len(block.is_linear) == len(inputs) == block.width
        for term in np.flatnonzero(block.is_linear):
            assert values[:, term] == approx(DATA[schema.inputs.names[inputs[term, 0]]].to_numpy())
        levels = block.levels(schema)
        for term, factor in [] if levels is None else np.argwhere(levels >= 0):
            others = encoded.codes[inputs[term, factor]] != levels[term, factor]
            assert not values[others, term].any()


def test_rows_without_weight_teach_it_nothing(case):
    _, terms, blocks, _ = case
    weights = 1.0 * (np.arange(ROWS) < 100)
    whole, first = encoded_for(terms, DATA), encoded_for(terms, DATA[:100])
    for block in blocks:
        weighted, alone = block.learned(whole, weights), block.learned(first, np.ones(100))
        assert dense(weighted, whole) == approx(dense(alone, whole))


def test_it_comes_back_from_its_saved_form(case):
    _, terms, blocks, _ = case
    encoded = encoded_for(terms, DATA)
    for block in blocks:
        arrays = {}
        saved = json.loads(json.dumps(codec.plain(block, "block", arrays)))
        again = codec.typed(Block, saved, "block", arrays.__getitem__)
        again.check(terms.schema)
        assert (dense(again, encoded) == dense(block, encoded)).all()


def test_its_check_refuses_a_schema_without_its_inputs(case):
    other = ll.fit(
        DATA[["h", "y"] if case[2][0].kind == "smooth" else ["x", "y"]], "y", lam=1
    )._record.schema
    with pytest.raises(ValueError, match="bad"):
        case[2][-1].check(other)


def test_the_coefficients_are_those_of_the_named_terms(case):
    model, terms, _, _ = case
    encoded, margins = encoded_for(terms, DATA), model.intercept
    for block, span in terms.spans():
        assert [model.terms[at] for at in span] == block.names(terms.schema)
        margins = margins + dense(block, encoded) @ model.coef[span]
    assert model.decision_function(DATA) == approx(margins)


def test_a_formula_keeps_its_categories_as_codes():
    levels = random.integers(0, 3_000, 20_000)
    data = pandas.DataFrame({"g": levels, "x": random.normal(size=20_000), "y": levels % 2})
    predictor = ll.fit(data, "y ~ x + C(g)", lam=1)._record.predictor
    assert predictor.weights.shape == (1, 1)
    assert predictor.effects.shape == (1, len(set(levels)))
