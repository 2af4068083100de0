import numpy as np
import pandas
import pytest
from pytest import approx

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:.*(Blank cells|more warnings)")
KINDS = [
    {"lam": 1},
    {"lam": 0, "missing": "impute"},
    {"lam": 5, "l1_ratio": 1},
    {"lam": 1, "degree": 4, "expand": ["applied", "age"]},
    {"pairs": [("age", "job")]},
    {"bins": True, "base_rate": "sample", "class_weight": "balanced"},
]


def parts_of(table, *others):
    return table.to_frame().drop(columns=list(others))


def test_a_part_is_the_coefficient_times_the_distance_from_the_mean(loans):
    data = loans().assign(w=np.random.default_rng(0).integers(1, 4, 2_000))
    model = ll.fit(data, "bad", include=["age", "job"], weights="w", lam=1)
    coef, found = dict(zip(model.terms, model.coef, strict=True)), model.explain(data[:5])
    of_job = data.job.map(lambda job: coef[f"job={job}"])
    assert found.columns == ["base", "age", "job"]
    assert found["age"] == approx(
        coef["age"] * (data.age[:5] - np.average(data.age, weights=data.w))
    )
    assert found["job"] == approx(of_job[:5] - np.average(of_job, weights=data.w))
    assert found["base"] == approx(np.average(model.decision_function(data), weights=data.w))


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize(("target", "other"), [("bad", "grade"), ("grade", "bad")])
def test_the_parts_add_up_and_the_largest_are_the_reasons(loans, options, target, other, tmp_path):
    ll.fit(loans(), target, exclude=other, **options).save(tmp_path / "model.logit")
    model, rows = ll.load(tmp_path / "model.logit"), loans(50, 1)
    margins, is_binary = model.decision_function(rows), target == "bad"
    parts = parts_of(model.explain(rows), *[] if is_binary else ["row", "class"])
    assert parts.sum(axis=1).to_numpy() == approx(margins.ravel(), abs=1e-9)

    names, parts = np.array(parts.columns[1:]), parts.to_numpy()[:, 1:]
    if not is_binary:
        parts = parts.reshape(50, 3, -1)
        parts = (parts - parts.mean(axis=1, keepdims=True))[np.arange(50), margins.argmax(axis=1)]
    reasons, order = model.explain(rows, top=2), np.argsort(-np.abs(parts), axis=1)
    for rank in range(2):
        assert reasons[f"reason_{rank + 1}"].tolist() == names[order[:, rank]].tolist()
        assert reasons[f"size_{rank + 1}"] == approx(parts[np.arange(50), order[:, rank]], rel=1e-4)


def test_reasons_have_the_values_as_given_and_say_them_in_words(loans):
    model = ll.fit(loans(), "bad", exclude="grade", pairs=[("age", "job")])
    record = {"income": None, "age": 19, "job": "COOK", "owns": True, "applied": "2024-03-02"}
    reasons = model.explain(record, top=99)
    values = {name: value for name, value, _ in reasons.by_row()[0]}
    assert values | {"applied": "2024-03-02"} == record | {
        "income": "(missing)",
        "age:job": "19, COOK",
    }
    size = next(size for name, _, size in reasons.by_row()[0] if name == "owns")
    assert f"owns = True divides them by {np.exp(-size):.3g}" in str(reasons)
    assert "a blank income" in reasons.sentences()[0]


@pytest.mark.parametrize(("label", "sign"), [("yes", 1), ("no", -1)])
def test_reasons_toward_a_class_all_favour_it(loans, label, sign):
    model, rows = ll.fit(loans(), "bad", exclude="grade", lam=1), loans(200, 1)
    parts = sign * parts_of(model.explain(rows), "base").to_numpy()
    reasons = model.explain(rows, top=5, toward=label)
    sizes = sign * np.column_stack([reasons[f"size_{rank}"] for rank in range(1, 6)])
    wanted = -np.sort(-parts, axis=1)
    assert sizes == approx(np.where(wanted > 0, wanted, np.nan), nan_ok=True)
    assert pandas.isna(reasons["reason_5"]).tolist() == np.isnan(sizes[:, 4]).tolist()


def test_an_offset_is_a_part_and_a_column_may_be_called_base(loans):
    data = loans().rename(columns={"age": "base"}).assign(known=np.linspace(-1, 1, 2_000))
    model = ll.fit(data, "bad", include="base", offset="known", lam=1)
    found = model.explain(data)
    assert found.columns == ["base", "base (column)", "offset"]
    assert found.to_frame().sum(axis=1).to_numpy() == approx(model.decision_function(data))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_sparse_matrix_has_the_reasons_of_its_dense_form(classes):
    import scipy.sparse

    random = np.random.default_rng(0)
    dense = random.random((300, 400)) * (random.random((300, 400)) < np.geomspace(0.9, 1e-3, 400))
    model = ll.fit(scipy.sparse.csr_array(dense), random.integers(0, classes, 300), lam=1)
    dense[:3] = 0
    for rows in (dense, dense[:2]):
        ours, wanted = (model.explain(one, top=3) for one in (scipy.sparse.csr_array(rows), rows))
        pandas.testing.assert_frame_equal(ours.to_frame(), wanted.to_frame())


def test_a_text_is_explained_by_its_words():
    texts = ["great fun film", "dull slow film", "fun cast", "slow plot"] * 10
    model = ll.fit({"review": texts}, [1, 0] * 20, text="review", lam=1)
    reasons = model.explain({"review": ["such fun, if a little new", "slow, yes"]}, top=1)
    assert reasons["value_1"].tolist() == ["fun", "slow"]


def test_a_large_file_is_explained_in_parts(loans, tmp_path, monkeypatch):
    model, rows = ll.fit(loans(), "grade", exclude="bad", lam=1), loans(20_000, 1)
    rows.sort_values("job", ascending=False).to_csv(tmp_path / "rows.csv", index=False)
    wanted = [model.explain(tmp_path / "rows.csv", top=top).to_frame() for top in (None, 2)]
    monkeypatch.setattr("logitlab.limits.budget", lambda _: 1_000_000)
    monkeypatch.setattr("logitlab.limits.chunk_size", lambda _: 100_000)
    for top, whole in zip((None, 2), wanted, strict=True):
        pandas.testing.assert_frame_equal(
            model.explain(tmp_path / "rows.csv", top=top).to_frame(), whole
        )


def test_the_waterfall_ends_at_the_rows_log_odds(loans):
    model, rows = ll.fit(loans(), "bad", exclude="grade", lam=1), loans(5, 1)
    bars = ll.plot.waterfall(model, rows, 3, top=2).patches
    assert len(bars) == 3
    assert bars[0].get_x() == approx(model.explain(rows)["base"][0])
    assert bars[-1].get_x() + bars[-1].get_width() == approx(model.decision_function(rows)[3])


def test_from_the_command_line(loans, command):
    rows = loans(300).assign(id=range(300), job=lambda data: data.job.replace("cook", "=cook"))
    rows.to_csv("rows.csv", index=False)
    (model := ll.fit("rows.csv", "bad", exclude="grade", lam=1)).save("m.logit")
    command("predict m.logit rows.csv --reasons 2 --keep id -o scored.csv")
    scored, wanted = pandas.read_csv("scored.csv"), model.explain("rows.csv", top=2)
    assert list(scored) == ["id", "prediction", "p_no", "p_yes", *wanted.columns]
    assert scored.reason_2.tolist() == wanted["reason_2"].tolist()
    assert scored.size_1.to_numpy() == approx(wanted["size_1"])
    assert "'=cook" in set(scored.value_1)
    ll.fit("rows.csv", "grade", exclude="bad", lam=1).save("three.logit")
    command("explain three.logit rows.csv --keep id -o parts.parquet")
    parts = pandas.read_parquet("parts.parquet")
    assert parts.id.astype(int).tolist() == parts.row.tolist() == np.arange(300).repeat(3).tolist()
    assert "give top too" in command("explain m.logit rows.csv --toward yes", 2)


@pytest.mark.parametrize("toward", [None, 1])
def test_a_column_without_an_effect_is_never_a_reason(toward):
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=600), "job": random.choice(list("abc"), 600)}
    model = ll.fit(table, 1 * (2 * table["x"] + random.logistic(size=600) > 0), bins=True)
    assert model.importance()["importance"][1] < 1e-9
    reasons = model.explain(table, top=2, toward=toward)
    assert {*reasons["reason_1"], *reasons["reason_2"]} == {"x", None}
