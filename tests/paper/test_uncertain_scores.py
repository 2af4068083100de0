import numpy as np
import pandas
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

import logitlab as ll


def test_delongs_interval_and_test_are_rs(model, births):
    scores = model.scores["train"]
    assert [scores.auc, *scores.intervals["auc"]] == approx(
        [0.746154, 0.672118, 0.820190], abs=1e-6
    )
    found = (
        model.compare(ll.fit(births, "low ~ age + lwt", lam=0), births).to_frame().set_index("name")
    )
    assert [found.z["auc"], found.p["auc"]] == approx([2.706061, 0.006809], abs=1e-6)
    assert found.this["brier"] == approx(scores.brier)


def test_net_benefit_is_rs(model):
    curve = model.scores["train"].decision_curve.to_frame().set_index("threshold")
    assert curve.net_benefit[[0.1, 0.3, 0.5]].to_numpy() == approx(
        [0.239271, 0.111867, 0.052910], abs=1e-6
    )
    assert curve.treat_all[0.1] == approx((59 - 130 / 9) / 189)
    assert ll.plot.decision_curve(model).lines[0].get_ydata() == approx(
        curve.net_benefit.to_numpy()
    )


@pytest.fixture(scope="module")
def held_out(births):
    model, rows = ll.fit(births[::2], "low", lam=0.01), births[1::2]
    return model, rows, model.decision_function(rows)


def test_the_other_intervals(held_out):
    model, rows, margins = held_out
    scores, losses = model.evaluate(rows), np.logaddexp(0, margins * (1 - 2 * rows.low))
    right, found = scores.confusion.diagonal(), scores.intervals
    assert found["accuracy"] == approx(proportion_confint(right.sum(), 94, method="wilson"))
    assert found["recall"] == approx(
        proportion_confint(right[1], scores.counts[1], method="wilson")
    )
    assert found["log_loss"] == approx(losses.mean() + 1.959964 * losses.sem() * np.array([-1, 1]))
    assert all(low < getattr(scores, name) < high for name, (low, high) in found.items())
    assert "{:.3f} to {:.3f}".format(*found["auc"]) in str(scores)
    assert scores.to_dict()["intervals"]["auc"] == list(found["auc"])


@pytest.mark.parametrize("stretch", [1, 40])
def test_the_calibration_line(held_out, stretch):
    model, rows, margins = held_out
    scores = model.evaluate(rows, offset=(stretch - 1) * margins)
    line = sm.Logit(rows.low, sm.add_constant(stretch * margins)).fit(disp=0)
    assert scores.calibration_slope == approx(line.params.iloc[1])
    assert scores.intervals["calibration_slope"] == approx(
        line.conf_int().iloc[1].tolist(), rel=1e-5
    )
    assert expit(stretch * margins + scores.calibration_intercept).sum() == approx(rows.low.sum())


def test_weights_as_counts_or_as_a_survey(held_out):
    model, rows, _ = held_out
    counts = np.arange(94) % 3 + 1
    repeated = model.evaluate(rows.loc[rows.index.repeat(counts)]).intervals
    for name, ends in model.evaluate(rows, weights=counts).intervals.items():
        assert ends == approx(repeated[name], rel=1e-5)
    surveyed = model.evaluate(rows, weights=np.full(94, 1234.5)).intervals
    for name, ends in model.evaluate(rows).intervals.items():
        assert ends == approx(surveyed[name], rel=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_streamed_rows_and_a_saved_model_have_the_same(classes, tmp_path):
    values = np.random.default_rng(0).normal(size=(30_000, 6))
    data = pandas.DataFrame(values[:, :3]).assign(
        y=(values[:, :classes] + values[:, -classes:]).argmax(axis=1)
    )
    data.rename(columns="x{}".format).to_csv(path := tmp_path / "rows.csv", index=False)
    ll.fit(path, "xy", lam=1_000).save(tmp_path / "m.logit")
    model = ll.load(tmp_path / "m.logit")
    streamed = model.evaluate(path, memory="1MB")
    assert streamed.notes
    for name, ends in model.scores["train"].intervals.items():
        assert streamed.intervals[name] == approx(ends, abs=1e-3)


def test_intervals_of_many_classes_and_of_paired_scores_cover():
    random, names, covered = (
        np.random.default_rng(0),
        ["auc", "f1", "balanced_accuracy", "brier"],
        [],
    )

    def drawn(rows):
        values = random.normal(size=(rows, 3))
        return values, (values + random.gumbel(size=(rows, 3))).argmax(axis=1)

    first, second, population = (
        ll.fit(*drawn(300), lam=1),
        ll.fit(*drawn(15), lam=3),
        drawn(200_000),
    )
    truth, gap = first.evaluate(*population), first.compare(second, *population)["difference"]
    for _ in range(200):
        rows = drawn(300)
        found, paired = first.evaluate(*rows).intervals, first.compare(second, *rows)
        own = [found[name][0] < getattr(truth, name) < found[name][1] for name in names]
        covered.append([*own, *((paired["lower"] < gap) & (gap < paired["upper"]))])
    assert np.mean(covered, axis=0).min() > 0.9
    assert np.mean(covered) < 0.975


def test_the_bootstrap_agrees_with_rs(model):
    found = model.validate(bootstrap=1_000).to_frame().set_index("name")
    assert found.corrected[["auc", "brier"]].to_numpy() == approx([0.696, 0.202], abs=0.01)
    # With the seeds 1 to 4, rms gives 0.735, 0.724, 0.724 and 0.724.
    assert found.corrected["calibration_slope"] == approx(0.727, abs=0.01)
    scores = model.scores["train"]
    assert found.apparent.to_numpy() == approx(
        [getattr(scores, name) for name in found.index], abs=1e-6
    )


def test_fits_that_share_their_columns_give_what_whole_fits_give(births, monkeypatch):
    model = ll.fit(births, "low ~ age + race + offset(lwt / -100)", lam=0)
    quick = model.validate(bootstrap=20)["optimism"]
    monkeypatch.setattr("logitlab.api.bootstrap._MOST_SHARED", 0)
    assert model.validate(bootstrap=20)["optimism"] == approx(quick, abs=1e-6)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(2, {}), (3, {"lam": 1}), (2, {"lam": 2, "l1_ratio": 1}), (2, {"curves": True})],
)
def test_noise_is_corrected_towards_chance(classes, options):
    random = np.random.default_rng(1)
    model = ll.fit(random.normal(size=(150, 15)), random.integers(0, classes, 150), **options)
    auc = model.validate(bootstrap=12).to_frame().iloc[0]
    assert auc.optimism > 0.05
    assert auc.corrected == approx(0.5, abs=0.12)


def test_counts_and_trials_are_resampled_as_their_outcomes():
    rows = pandas.DataFrame({"dose": [1, 2, 3, 4], "dead": [5, 12, 11, 20], "of": 30})
    grouped = ll.fit(rows, "dead ~ C(dose)", trials="of", lam=1).validate(bootstrap=150)
    each = {
        "dose": rows.dose.repeat(30),
        "dead": (np.arange(30) < rows[["dead"]].to_numpy()).ravel(),
    }
    single = ll.fit(each, "dead ~ C(dose)", lam=1).validate(bootstrap=150)
    assert grouped["corrected"][:3] == approx(single["corrected"][:3], abs=0.012)


def test_from_the_command_line(births, command):
    births.to_csv("births.csv", index=False)
    assert "95% interval" in command("fit births.csv --target low --lam 1 --split 70/30 -o m.logit")
    command("validate m.logit births.csv --bootstrap 10 -o found.csv")
    wanted = ll.fit(births, "low", lam=1, split=(0.7, 0.3)).validate(bootstrap=10)
    assert pandas.read_csv("found.csv").corrected.to_numpy() == approx(wanted["corrected"])
    births[1:].to_csv("other.csv", index=False)
    assert "not the rows" in command("validate m.logit other.csv", 2)
    ll.fit(births, "low ~ age", lam=0).save("small.logit")
    assert "DeLong" in command("evaluate m.logit births.csv --against small.logit")
    assert "net_benefit" in command("evaluate m.logit births.csv --decision-curve")
