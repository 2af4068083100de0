import numpy as np
import pandas
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from statsmodels.stats.multitest import multipletests

import logitlab as ll


def test_the_journals_table(model, births):
    summary = model.summary(crude=True)
    table = summary.to_frame().set_index(["name", "level"])
    white, black = table.loc["race", "white"], table.loc["race", "black"]
    assert (white.events, white.rows, black.events, black.rows) == (23, 96, 11, 26)
    assert (white.crude_odds_ratio, white.odds_ratio) == (1, 1)
    crude, se = 11 * 73 / (15 * 23), (1 / 11 + 1 / 15 + 1 / 23 + 1 / 73) ** 0.5
    assert [black.crude_odds_ratio, black.crude_upper] == approx(
        [crude, crude * np.exp(1.959964 * se)]
    )
    assert black.odds_ratio == approx(summary.odds_ratio[summary.terms.index("race=black")])
    assert table.loc["smoke"].events.tolist() == [29, 30]
    alone = smf.logit("low ~ lwt", births).fit(disp=0)
    assert table.crude_p["lwt", "per unit"] == approx(alone.pvalues["lwt"])
    for text in (str(summary), summary.to_markdown(), summary.to_latex()):
        assert "1 (reference)" in text
        assert "2.33 (0.94 to 5.77)" in text
    labels = [label.get_text() for label in ll.plot.forest(model).get_yticklabels()]
    assert len(labels) == len(table)
    assert "race: black  (11 / 26)" in labels


def test_crude_ratios_follow_the_summarys_options(births):
    data = births.assign(clinic=np.arange(189) % 40)
    options = {"cluster": "clinic", "reference": {"race": "other"}, "level": 0.9}
    table = ll.fit(data, "low ~ ns(age, df=2) + race + smoke * lwt", lam=0).summary(
        crude=True, **options
    )
    table = table.to_frame().set_index("name")
    alone = ll.fit(data, "low ~ race", lam=0).summary(**options)
    assert table.crude_upper["race"].dropna().to_numpy() == approx(np.exp(alone.upper[1:]))
    assert table.odds_ratio.isna().groupby("name").all().to_dict() == {
        "age": True,
        "race": False,
        "smoke": True,
        "lwt": True,
    }


def test_many_classes_and_refusals(votes, births):
    table = ll.fit(votes, "vote ~ age + gender", lam=0).summary(crude=True).to_frame()
    counts = pandas.crosstab(votes.gender, votes.vote).to_numpy()
    males = table[table.level == "male"]
    assert males.events.tolist() == counts[1, 1:].tolist()
    assert males.crude_odds_ratio.to_numpy() == approx(
        counts[1, 1:] / counts[0, 1:] * counts[0, 0] / counts[1, 0]
    )
    with pytest.raises(ll.InputError, match="need a fit with lam=0"):
        ll.fit(births, "low", lam=1).summary(crude=True)


@pytest.fixture(scope="module")
def genes():
    random = np.random.default_rng(0)
    data = pandas.DataFrame(random.normal(5, 2, (300, 12))).add_prefix("g")
    data["age"], data["site"] = random.normal(50, 9, 300), random.choice(list("abc"), 300)
    data["y"] = 1 * ((data.age - 50) / 9 + data.g0 - 5 + random.logistic(size=300) > 0)
    data.loc[:20, "g1"], data.loc[15:25, "age"] = np.nan, np.nan
    return data


def test_each_column_has_the_estimate_of_its_own_fit(genes):
    found = ll.screen(genes, "y", adjust=["age", "site"]).to_frame().set_index("name")
    assert list(found.index) == [f"g{at}" for at in range(12)]
    for name, row in found.iterrows():
        wanted = smf.logit(f"y ~ age + site + {name}", genes).fit(disp=0)
        assert [row.coef, row.se, row.p] == approx(
            [wanted.params[name], wanted.bse[name], wanted.pvalues[name]], rel=1e-5
        )
        assert row.rows == wanted.nobs
    assert found.p_fdr.to_numpy() == approx(multipletests(found.p, method="fdr_bh")[1])
    assert found.p_holm.to_numpy() == approx(multipletests(found.p, method="holm")[1])


def test_awkward_columns(genes):
    data = genes[["age", "site", "y", "g0"]].assign(flat=3.0, twin=2 * genes.age)
    data["rare"] = 1 * ((data.y == 1) & (np.arange(300) % 30 == 3))
    found = ll.screen(data, "y", adjust="age").to_frame().set_index("name")
    assert found.method.to_dict() == {
        "site=b": "likelihood",
        "site=c": "likelihood",
        "g0": "likelihood",
        "flat": "constant",
        "twin": "aliased",
        "rare": "Firth",
    }
    firth = ll.fit(data, "y ~ age + rare", firth=True).summary()
    assert [found.coef["rare"], found.p["rare"]] == approx([firth.coef[2], firth.p[2]])
    assert found.p_holm["g0"] == approx(4 * found.p["g0"])


def test_covariates_that_separate_leave_the_others_as_they_are(genes):
    data = genes.assign(site=np.where((genes.y == 1) & (np.arange(300) < 30), "z", genes.site))
    found = ll.screen(data, "y", adjust="site", columns=["g0", "g2"])
    wanted = ll.screen(data[data.site != "z"], "y", adjust="site", columns=["g0", "g2"])
    assert (found["coef"], found["se"]) == (approx(wanted["coef"]), approx(wanted["se"]))


def test_matrices_weights_and_many_classes(genes, votes):
    import scipy.sparse

    data = genes.dropna()
    values, counts = data[["g0", "g2"]].to_numpy(), np.arange(len(data)) % 3
    wanted = ll.screen(data.loc[data.index.repeat(counts)], "y", adjust="age", columns=["g0", "g2"])
    for matrix in (values, scipy.sparse.csr_array(values)):
        found = ll.screen(matrix, data.y, adjust=data[["age"]], weights=counts, weight_kind="count")
        assert found["se"] == approx(wanted["se"])
    sampled = {"weights": counts + 1, "weight_kind": "sampling"}
    robust = ll.fit(data, "y ~ g0", lam=0, **sampled).summary()
    assert ll.screen(data, "y", columns="g0", **sampled)["se"] == approx(robust.se[1])
    with pytest.raises(ll.InputError, match="what the weights mean"):
        ll.screen(values, data.y, weights=counts)
    many = ll.screen(votes, "vote", adjust="age", columns="Blair")
    assert many["se"] == approx(ll.fit(votes, "vote ~ age + Blair", lam=0).summary().se[1:, 2])


def test_from_the_command_line(model, births, command):
    births.to_csv("births.csv", index=False)
    model.save("m.logit")
    command("summary m.logit births.csv --crude -o table.csv")
    assert pandas.read_csv("table.csv").crude_upper.to_numpy() == approx(
        model.summary(crude=True).crude["crude_upper"], nan_ok=True
    )
    assert "needs the rows" in command("summary m.logit --crude", 2)
    command("screen births.csv --target low --adjust age,race -o found.csv")
    wanted = ll.screen(births, "low", adjust=["age", "race"])
    assert pandas.read_csv("found.csv").p_fdr.to_numpy() == approx(wanted["p_fdr"])
