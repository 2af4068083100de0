import numpy as np
import pytest
from pytest import approx
from scipy.special import logit

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:Blank cells")


def test_only_the_intercept_moves_by_the_prior_correction(loans, tmp_path):
    data = loans().dropna()
    plain, model = (ll.fit(data, "bad ~ age + job", lam=0, base_rate=one) for one in (None, 0.01))
    shift = logit(0.01) - logit((data.bad == "yes").mean())
    assert model.coef == approx(plain.coef)
    assert model.intercept == approx(plain.intercept + shift)
    assert model.decision_function(data) == approx(plain.decision_function(data) + shift)
    model.save(tmp_path / "m.logit")
    saved = ll.load(tmp_path / "m.logit")
    for summary in (model.summary(), saved.summary(), saved.summary(data, interval="profile")):
        assert summary.coef[0] == approx(model.intercept)
        assert summary.lower[0] < model.intercept < summary.upper[0]
        assert summary.se == approx(plain.summary().se, rel=1e-4)
    lower, upper = model.predict_interval(data)
    assert ((lower < model.predict_proba(data)) & (model.predict_proba(data) < upper)).all()


@pytest.mark.parametrize("options", [{"lam": 1, "cv": 3}, {"curves": True, "cv": 3}])
@pytest.mark.parametrize(("target", "other"), [("bad", "grade"), ("grade", "bad")])
def test_a_thinned_sample_predicts_and_scores_as_its_population(loans, options, target, other):
    population = loans(20_000)
    is_common = population[target] == population[target].mode()[0]
    sample = population[~is_common | (np.arange(20_000) % 10 == 0)]
    shares = population[target].value_counts(normalize=True).sort_index()
    model = ll.fit(sample, target, exclude=other, base_rate=shares.to_dict(), **options)
    assert model.predict_proba(population).mean(axis=0) == approx(shares.to_numpy(), abs=0.02)
    for scores in model.scores.values():
        assert scores.counts / scores.rows == approx(shares.to_numpy())
        assert scores.log_loss == approx(model.evaluate(population).log_loss, rel=0.04)
    assert not model.drift(population).drifted


def test_it_undoes_class_weights(loans):
    data, options = loans(10_000), {"exclude": "grade", "lam": 1}
    plain = ll.fit(data, "bad", **options).predict_proba(data)
    weighted = ll.fit(data, "bad", class_weight="balanced", **options)
    corrected = weighted.refit(data, base_rate="sample")
    assert np.abs(weighted.predict_proba(data) - plain).mean() > 0.2
    assert np.abs(corrected.predict_proba(data) - plain).mean() < 0.005


def test_streamed_rows_get_the_same_scores(loans, tmp_path):
    loans(20_000).to_csv(path := tmp_path / "rows.csv", index=False)
    options = {"exclude": "grade", "lam": 1, "cv": 2, "base_rate": 0.02}
    whole, streamed = (ll.fit(path, "bad", memory=one, **options) for one in (None, "1MB"))
    assert any("Streamed" in note for note in streamed.notes)
    for part, scores in whole.scores.items():
        assert streamed.scores[part].log_loss == approx(scores.log_loss, rel=1e-4)
        assert streamed.scores[part].ks == approx(scores.ks, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "bad", "base_rate": 5}, "between 0 and 1"),
        ({"target": "grade", "base_rate": 0.1}, "a share, adding up to 1"),
        ({"target": "bad", "base_rate": {"yes": 0.5, "no": 0.2}}, "adding up to 1"),
        ({"target": "bad", "base_rate": 0.1, "intercept": False}, "corrects the intercept"),
        ({"target": "grade", "base_rate": "sample", "multiclass": "ovr"}, "or a multinomial"),
    ],
)
def test_refusals(loans, options, message):
    with pytest.raises(ll.InputError, match=message):
        ll.fit(loans(200), include="age", lam=1, **options)
