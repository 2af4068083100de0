import json

import numpy as np
import pandas
import pytest
from pytest import approx
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:.*(Blank cells|more warnings)")


@pytest.fixture(scope="module")
def model(loans):
    return ll.fit(loans(), "bad", exclude="grade", lam=1)


def test_ks_gini_and_the_deciles(model, loans):
    rows = loans(1_000, 1)
    scores, chances, is_bad = (
        model.evaluate(rows),
        model.predict_proba(rows)[:, 1],
        rows.bad == "yes",
    )
    assert scores.ks == approx(ks_2samp(chances[is_bad], chances[~is_bad]).statistic)
    assert scores.gini == approx(2 * roc_auc_score(is_bad, chances) - 1)
    order = np.argsort(-chances).reshape(10, 100)
    events = is_bad.to_numpy()[order].sum(axis=1)
    assert scores.lift["events"] == approx(events)
    assert scores.lift["lowest"] == approx(chances[order[:, -1]])
    assert scores.lift["lift"] == approx(events / 100 / is_bad.mean())
    assert scores.lift["gain"] == approx(events.cumsum() / is_bad.sum())
    line = ll.plot.lift(scores).lines[-1]
    assert line.get_ydata()[1:] == approx(scores.lift["gain"])


def test_tied_rows_are_shared_between_deciles():
    values, labels = [[1]] * 25 + [[0]] * 75, [1] * 20 + [0] * 65 + [1] * 15
    rates = ll.fit(values, labels, lam=0).scores["train"].lift["event_rate"]
    assert rates == approx([0.8, 0.8, 0.5] + [0.2] * 7)


def test_many_classes_have_a_lift_each(loans):
    scores = ll.fit(loans(), "grade", exclude="bad", lam=1).scores["train"]
    events = scores.lift.to_frame().groupby("class").events.sum()
    assert events.to_numpy() == approx(scores.counts)
    assert len(ll.plot.lift(scores).lines) == 4


def test_each_group_is_scored_as_it_would_be_alone(model, loans):
    rows = loans(600, 1).assign(region=["north", "South", "south ", None] * 150)
    rows.loc[:9, "bad"] = None
    found = model.evaluate(rows, by="region")
    assert {name.lower() for name in found} == {"south", "north", "(missing)"}
    assert found["north"].log_loss == approx(model.evaluate(rows[::4]).log_loss)
    assert sum(one.rows for one in found.values()) == 590
    old = model.evaluate(rows, by=rows.age > 50)
    assert old[True].auc == approx(model.evaluate(rows[rows.age > 50]).auc)
    line = old.table.to_frame().iloc[1]
    assert line.predicted == approx(model.predict_proba(rows[10:].query("age > 50"))[:, 1].mean())
    assert "selected" in str(old)


@pytest.mark.parametrize(("period", "code"), [(None, "M"), ("quarter", "Q"), ("week", "W")])
def test_dates_are_grouped_by_period_streamed_or_not(model, loans, period, code, tmp_path):
    (rows := loans(20_000, 1)).to_csv(tmp_path / "rows.csv", index=False)
    whole = model.evaluate(rows, by="applied", period=period)
    streamed = model.evaluate(tmp_path / "rows.csv", by="applied", period=period, memory="1MB")
    sizes = rows.applied.dt.to_period(code).value_counts().sort_index()
    assert whole.table["rows"].tolist() == streamed.table["rows"].tolist() == sizes.tolist()
    assert next(iter(whole)) == {"M": "2024-01", "Q": "2024-Q1", "W": "2024-01-01"}[code]
    assert streamed.table["log_loss"] == approx(whole.table["log_loss"])


def test_refusals(model, loans):
    with pytest.raises(ll.InputError, match="Cut a measurement into bands"):
        model.evaluate(loans(), by=np.arange(2_000) / 7)
    with pytest.raises(ll.InputError, match="for a column of dates"):
        model.evaluate(loans(), by="job", period="year")


def test_from_the_command_line(model, loans, command):
    model.save("m.logit")
    (rows := loans(300, 1)).to_csv("rows.csv", index=False)
    found = json.loads(command("evaluate m.logit rows.csv --by job --json"))
    assert found["cook"]["ks"] == approx(model.evaluate(rows[rows.job == "cook"]).ks)
    command("evaluate m.logit rows.csv --lift -o lift.csv")
    assert pandas.read_csv("lift.csv").gain.to_numpy() == approx(model.evaluate(rows).lift["gain"])
