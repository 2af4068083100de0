import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import logitlab as ll
from logitlab.cli.demo import ring
from oracles import simulate

HOSTILE = '<script>alert(1)</script><img src="http://example.invalid/x">'


def page(model, tmp_path, *arguments):
    model.report(tmp_path / "page.html", *arguments)
    return html.unescape((tmp_path / "page.html").read_text())


def hostile_model():
    points, labels = ring(300, 0)
    table = {HOSTILE: points["x"], "y" * 200: points["y"], "<b>": np.char.add(labels, HOSTILE)}
    return ll.fit(table, "<b>", degree=2)


def headings(text):
    return re.findall("<h2>(.*?)</h2>", text)


def table_rows(text):
    rows = re.findall("<tr>(.*?)</tr>", text)
    return {cells[0]: cells[1:] for row in rows if (cells := re.findall("<td.*?>(.*?)</td>", row))}


@pytest.fixture
def unrendered(monkeypatch):
    """For a test of the words. Pictures are still drawn, but not turned into SVG, which is slow."""
    monkeypatch.setattr("logitlab.report.figures.style.as_svg", lambda _: b"<svg></svg>")


@pytest.fixture(scope="module")
def loans():
    """A rare event, with a blank, a wild value, an id and two spellings of a level."""
    random = np.random.default_rng(0)
    income, kind = random.normal(50, 10, 4_000), random.choice(["own", "rent"], 4_000)
    is_bad = -income / 10 + (kind == "rent") + random.logistic(size=4_000) > -1
    table = pd.DataFrame({"id": range(4_000), "income": income, "home": kind, "bad": is_bad * 1})
    table.loc[:6, "income"], table.loc[9, "income"] = np.nan, 1e9
    table.loc[table.index[table.home == "rent"][:8], "home"] = "Rent "
    return table


def test_a_rare_event_is_judged_by_its_ranking(loans, tmp_path):
    model = ll.fit(loans, "bad", test=(new := loans[2_000:].assign(income=loans.income + 0.01)))
    text, probabilities = page(model, tmp_path), model.predict_proba(new)[:, 1]
    auc, verdict = roc_auc_score(new.bad, probabilities), text.partition("</section>")[0]
    assert (
        f"On 2,000 held-out test rows, the model ranks class 1 above class 0 in {auc:.0%}" in text
    )
    assert "{:.3f} to {:.3f}".format(*model.scores["test"].intervals["auc"]) in verdict
    assert f"always guessing class 0 is right on {1 - new.bad.mean():.1%}" in verdict
    assert "<div>accuracy" not in verdict
    top = new.bad.to_numpy()[np.argsort(-probabilities)[:200]].sum() / new.bad.sum()
    assert f"The likeliest tenth of the rows holds {top:.0%}" in verdict
    assert model.scores["test"].calibration[0].tolist() == [200] * 10
    of_thresholds = table_rows(text.partition("<h2>The threshold")[2].partition("</section>")[0])
    assert len(of_thresholds) > 5
    for threshold, (selected, recall, *_) in of_thresholds.items():
        is_selected = probabilities >= float(threshold.split()[0])
        assert selected == f"{is_selected.mean():.1%}"
        assert recall == f"{is_selected[new.bad == 1].mean():.1%}"


@pytest.mark.usefixtures("unrendered")
def test_a_table_says_what_was_done_to_each_column(loans, tmp_path):
    ll.fit(loans, "bad", include=["income", "home", "id"]).save(tmp_path / "m")
    assert "include=['income', 'home', 'id']" in page(ll.load(tmp_path / "m"), tmp_path)
    ll.fit(loans, "bad").save(tmp_path / "m")
    rows = table_rows(page(ll.load(tmp_path / "m"), tmp_path).partition("<h2>The columns")[2])
    assert re.fullmatch(r"gave 7 blanks a term; capped 1 value \(at most .*\)", rows["income"][-1])
    assert rows["home"][:2] == ["category", "2 levels"]
    assert "Rent" in rows["home"][-1]
    assert rows["id"][-1] == "left out (a row counter)"


@pytest.mark.usefixtures("unrendered")
def test_each_section_is_there_where_it_applies(loans, command, tmp_path):
    usual = {"Verdict", "What drives it", "Ranking and calibration", "The columns", "The fit"}

    def others(line):
        command(line)
        found = headings(text := html.unescape((tmp_path / "r.html").read_text()))
        assert (found[0], found[-1]) == ("Verdict", "To reproduce it")
        assert (f"<pre>logitlab {line}</pre>" in text) == line.startswith("fit")
        assert usual <= set(found)
        return set(found[:-1]) - usual - {"Cautions"}

    loans[10:].to_csv("loans.csv", index=False)
    loans[10:].query("income > 50").to_csv("june.csv", index=False)
    fit = "fit loans.csv --report r.html --target"
    assert others(f"{fit} bad --lam 0") == {"Odds ratios", "The threshold"}
    assert others(f"{fit} bad --bins -o m") == {"Scorecard", "The threshold"}
    assert others("report m june.csv -o r.html") == {"Scorecard", "The threshold", "Drift"}
    assert "have drifted from the training rows in 'score', 'income'" in html.unescape(
        (tmp_path / "r.html").read_text()
    )
    assert others(f"{fit} home --no-merge-levels --lam 1") == {"Each class"}


@pytest.mark.usefixtures("unrendered")
def test_the_python_call_on_the_page_fits_the_same_model(loans, tmp_path):
    model = ll.fit(loans, "bad", exclude="home", monotone={"income": -1}, split=(0.5, 0.5), seed=3)
    exec(re.search("<pre>(.*)</pre>", page(model, tmp_path))[1], names := {"ll": ll, "data": loans})
    assert names["model"].coef == pytest.approx(model.coef)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"class_weight": "balanced", "lam": 1}, "too high"), ({"lam": 2_000}, "too cautious")],
)
@pytest.mark.usefixtures("unrendered")
def test_the_verdict_names_a_miscalibration(loans, options, words, tmp_path):
    model = ll.fit(loans[10:], "bad", cv=3, **options)
    assert f"The probabilities are {words}" in page(model, tmp_path)


def test_a_model_that_fails_on_new_rows_is_not_let_off(loans, tmp_path):
    model, new = ll.fit(loans[10:2_000], "bad", lam=1), loans[2_000:]
    text = page(model, tmp_path, new.assign(bad=1 - new.bad))
    assert "the model is worse than guessing" in text
    assert "worse than the classes' shares" in text
    verdict = page(model, tmp_path, new[new.bad == 1]).partition("</section>")[0]
    assert "Only one class" in verdict
    assert "precision" not in verdict


@pytest.mark.usefixtures("unrendered")
def test_a_majority_event_shows_how_the_rare_class_fares(loans, tmp_path):
    model = ll.fit(loans[10:], "bad", positive=0, lam=1, cv=3)
    verdict, scores = page(model, tmp_path).partition("</section>")[0], model.scores["validation"]
    assert "balanced accuracy" in verdict
    assert f"the model finds {scores.specificity:.0%} of class 1" in verdict


def test_the_terminal_tells_the_story_on_one_screen(loans, command):
    noise = {
        f"noise {at}": np.random.default_rng(at + 1).normal(size=len(loans)) for at in range(40)
    }
    loans.assign(**noise).to_csv("loans.csv", index=False)
    lines = command("fit loans.csv --target bad").splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 100
    first = next(at for at, line in enumerate(lines) if line.startswith("column (8 of 42)"))
    assert lines[first + 1].split()[:3] == ["income", "straight,", "falling"]
    assert re.match(r"home +2 levels, (higher for rent|lower for own)", lines[first + 2])
    assert "noise 39" in command("fit loans.csv --target bad --details")


@pytest.mark.usefixtures("unrendered")
def test_training_rows_never_pass_for_new_ones(tmp_path):
    model = ll.fit(*ring(200, 0), lam=1, degree=2)
    assert "No rows were held out" in page(model, tmp_path)
    assert "No rows were held out" in page(model, tmp_path, *ring(200, 0))
    text = page(model, tmp_path, *ring(200, 1))
    assert "On 200 rows given" in text
    assert "No rows were held out" not in text


def test_warnings_are_in_plain_words(tmp_path):
    values = np.random.default_rng(0).normal(size=(36, 24))
    with pytest.warns(ll.FitWarning):
        text = page(ll.fit(values, np.arange(36) % 2, lam=0, cv=5), tmp_path)
    for words in ("separated", "The model overfits", "not clearly better than guessing"):
        assert words in text


def test_only_images_are_shown_as_images(tmp_path):
    digits = ll.fit(*load_digits(return_X_y=True), lam=1, standardize="shared")
    assert "Each pixel's coefficient" in page(digits, tmp_path)
    assert "Each pixel" not in page(ll.fit(*simulate(0, 500, 64), lam=1), tmp_path)


def test_names_are_escaped_in_the_page_and_in_a_notebook(tmp_path):
    model = hostile_model()
    model.report(tmp_path / "page.html")
    shown = [one._repr_html_() for one in (model, model.summary(), model.scores["train"])]
    for text in [*shown, (tmp_path / "page.html").read_text()]:
        assert "<table>" in text
        assert "&lt;script&gt;" in text
        assert not re.search(r'<script|<b>|src="http', text)


def test_the_command_line_holds_rows_out_for_the_verdict(run, tmp_path):
    np.savetxt(tmp_path / "d.csv", np.column_stack(simulate(0, 200, 2)), delimiter=",")
    command = ["fit", "d.csv", "--target", "last", "--lam", 1, "--json"]
    plain, reported = (json.loads(run(*command, *more).stdout) for more in ([], ["--report", "r"]))
    assert reported["coef"] == pytest.approx(plain["coef"])
    assert "200 held-out rows" in (tmp_path / "r").read_text()
    assert "also an input" in run(*command, "--report", "d.csv", status=2).stderr


@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser(width, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on PATH")
    hostile_model().report(tmp_path / "page.html")
    (tmp_path / "frame.html").write_text(
        f"""<iframe src="page.html" width="{width}" onload="
        const page = this.contentDocument, root = page.documentElement;
        document.body.textContent = JSON.stringify({{
            drawn: [...page.images].map(image => image.naturalWidth > 0),
            scripts: page.scripts.length,
            fetched: this.contentWindow.performance.getEntriesByType('resource').length,
            overflow: root.scrollWidth - root.clientWidth}})"></iframe>"""
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/u"]
    done = subprocess.run(
        [*command, (tmp_path / "frame.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    found = json.loads(re.search(r"<body>(.*)</body>", done.stdout)[1])
    assert found == {"drawn": [True] * 10, "scripts": 0, "fetched": 0, "overflow": 0}


def test_rows_are_not_scored_without_the_offsets_of_the_fit(tmp_path):
    random = np.random.default_rng(0)
    values, offset = random.normal(size=(2, 200))
    labels = 1 * (values + offset + random.logistic(size=200) > 0)
    model = ll.fit(values, labels, offset=offset, lam=1)
    model.report(tmp_path / "page.html", values[:150], labels[:150])
    assert "rows given to this report" not in (tmp_path / "page.html").read_text()
