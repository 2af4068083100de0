"""Importance, effects, their pictures and the summary, for every kind of model."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
from pytest import approx

import logitlab as ll

KINDS = {
    "straight": {"lam": 1},
    "unpenalised": {"lam": 0},
    "polynomial": {"lam": 1, "degree": 2},
    "formula": {"target": "y ~ ns(bent, df=4) + line * u + g", "lam": 0},
    "pairs": {"pairs": True},
    "bins": {"bins": True},
    "smooth formula": {"target": "y ~ s(bent) + line + g"},
    "many classes": {"target": "g", "curves": True},
}


@pytest.fixture(params=KINDS, scope="module")
def model(request, table):
    return ll.fit(table, **{"target": "y"} | KINDS[request.param])


def part_of(model, frame, name):
    """A column's part of the log-odds in each row, from predictions alone, if it is in no pair."""
    others = frame[:1].loc[[frame.index[0]] * len(frame)].assign(**{name: frame[name].to_numpy()})
    scores = model.decision_function(others).reshape(len(frame), -1)
    return scores - scores.mean(axis=1, keepdims=True) * (scores.shape[1] > 1)


def test_importance_is_the_deviation_of_a_part(model, table):
    found = model.importance()
    assert found.columns == ["name", "importance"]
    assert (np.diff(found["importance"]) <= 0).all()
    names = {"bent", "g"} & set(found["name"])
    for name in names - {one for pair in found["name"] if ":" in pair for one in pair.split(":")}:
        expected = np.sqrt(part_of(model, table, name).var(axis=0).mean())
        assert found["importance"][found["name"] == name] == approx(expected, abs=1e-9)


def test_an_effect_is_the_part_less_its_mean(model, table):
    name = "g" if "bent u" in model.terms else "bent"
    found = model.effect(name).to_frame()
    values = found.value[: len(found) // len(np.atleast_2d(model.coef))]
    expected = part_of(model, table[: len(values)].assign(**{name: values}), name) - part_of(
        model, table, name
    ).mean(axis=0)
    assert found.log_odds.to_numpy() == approx(expected.T.ravel(), abs=1e-9)
    assert ((found.lower <= found.log_odds) & (found.log_odds <= found.upper)).all()
    assert found.rows[: len(values)].sum() == approx(len(table))


def test_a_saved_or_pickled_model_reads_the_same(model, table, tmp_path):
    model.save(tmp_path / "m.logit")
    for again in (ll.load(tmp_path / "m.logit"), pickle.loads(pickle.dumps(model))):
        assert again.decision_function(table) == approx(model.decision_function(table))
        assert str(again.summary()) == str(model.summary())
        for name in model.importance()["name"]:
            assert again.effect(name).to_csv() == model.effect(name).to_csv()


def test_the_band_of_a_line_is_its_standard_error(table):
    for lam in (0, 1e-6):
        found = ll.fit(table, "y", lam=lam).effect("line")
        summary = ll.fit(table, "y", lam=0).summary()
        error = summary.se[summary.terms.index("line")] * np.abs(found["value"] - table.line.mean())
        assert found["upper"] - found["log_odds"] == approx(1.959964 * error, rel=1e-3)


def test_a_lasso_has_no_band_and_says_so(table):
    found = ll.fit(table, "y", lam=1, l1_ratio=1).effect("line")
    assert np.isnan(found["lower"]).all()
    assert "Bands need" in str(found)


def test_other_rows_give_their_own_importance(table):
    model, some = ll.fit(table, "y", curves=True), table[table.bent > 0].drop(columns="y")
    found = model.importance(some)
    assert found["importance"][found["name"] == "bent"] == approx(
        part_of(model, some, "bent").std()
    )
    assert model.effect("bent", some)["rows"].sum() == approx(len(some))


def test_an_old_file_asks_for_the_data():
    old = ll.load(Path(__file__).parents[1] / "fixtures" / "format-2-lasso.logit")
    with pytest.raises(ll.InputError, match="Give the data"):
        old.importance()


def test_a_pair_is_found_in_either_order(table):
    model = ll.fit(table, "y", pairs=[("g", "u")])
    assert model.effect(("g", "u")).to_dict() == model.effect("U:g").to_dict()
    assert model.effect("u:g").columns == ["value", "by", "log_odds", "lower", "upper", "rows"]
    with pytest.raises(ll.InputError, match="Its pairs are: 'u:g'"):
        model.effect("u:line")


def test_the_summary_has_one_line_for_each_column(table):
    lines = str(ll.fit(table, "y", pairs=True, monotone={"noise": 1}).summary()).splitlines()
    shapes = dict(line.split()[:2] for line in lines[lines.index("") + 2 : -2])
    assert shapes.keys() == {"bent", "line", "u", "noise", "g", "line:u"}
    assert (shapes["bent"], shapes["line:u"]) == ("curve", "pair")


def test_the_titanic_is_led_by_sex_and_not_by_cabins(data):
    model = ll.fit(data / "titanic_train.csv", "Survived")
    assert model.importance()["name"][0] == "Sex"
    assert ll.plot.importance(model).get_yticklabels()[0].get_text() == "Sex"


def test_the_pictures_draw_the_tables(table):
    model = ll.fit(table.assign(u=table.u.where(table.noise < 1.5)), "y", pairs=True)
    curve = ll.plot.effect(model, "bent").lines[0]
    assert curve.get_ydata() == approx(model.effect("bent")["log_odds"])
    assert [bar.get_width() for bar in ll.plot.importance(model).patches] == approx(
        model.importance()["importance"]
    )
    assert ll.plot.effect(model, "line:u").images
    titles = [frame.get_title().split()[0] for frame in ll.plot.effects(model, top=4).axes]
    assert titles == model.importance()["name"][:4].tolist()


def test_a_heat_map_puts_months_in_their_order(table):
    months = ["january", "february", "march", "april"]
    model = ll.fit(table.assign(g=np.resize(months, len(table))), "y", pairs=[("g", "u")])
    assert [one.get_text() for one in ll.plot.effect(model, "u:g").get_yticklabels()] == months


def test_rare_levels_are_not_named(table, tmp_path):
    frame = table.assign(g=table.g.where(table.index > 1, "Jo Bloggs"))
    model = ll.fit(frame, "y", pairs=[("g", "u")])
    model.report(tmp_path / "page.html")
    labels = [
        one.get_text()
        for name in ("g", "u:g")
        for one in ll.plot.effect(model, name).get_yticklabels()
    ]
    shown = [
        model.effect("g"),
        model.effect("u:g"),
        model.summary(),
        labels,
        (tmp_path / "page.html").read_text(),
    ]
    assert "Bloggs" not in "".join(map(str, shown))
    assert "Jo Bloggs" in model.effect("g")["value"]


def test_a_table_converts_and_keeps_text_as_text():
    found = ll.Table({"name": ["=1+1", "a_b"], "size": [0.5, np.nan]})
    assert found.to_csv() == "name,size\n'=1+1,0.5\na_b,\n"
    assert r"a\_b" in found.to_markdown()
    assert r"a\_b" in found.to_latex()
    assert found.to_frame().equals(pandas.DataFrame(found.to_dict()))


def test_from_the_command_line(table, run, tmp_path):
    table[:1_500].to_csv(tmp_path / "rows.csv", index=False)
    printed = run(
        "fit", "rows.csv", "--target", "y", "--pairs", "--monotone", "noise=-1", "-o", "m.logit"
    ).stdout
    assert "5 columns and 1 pair" in printed
    expected = ll.fit(table[:1_500], "y", pairs=True, monotone={"noise": -1}).effect("bent")
    found = json.loads(run("summary", "m.logit", "--effect", "bent", "--json").stdout)
    assert found["log_odds"] == approx(expected["log_odds"], abs=1e-4)
    run("plot", "effects", "m.logit", "--columns", "bent,line:u", "-o", "effects.png")
    assert (tmp_path / "effects.png").stat().st_size > 10_000
