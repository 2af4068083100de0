import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import load_digits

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


def test_the_verdict_comes_first_beside_guessing(tmp_path):
    values, labels = simulate(0, 500, 3)
    labels = labels | (values[:, 0] > 0.5)
    model = ll.fit(values, labels, split=(0.6, 0.2, 0.2))
    text, test = page(model, tmp_path), model.scores["test"]
    headings = re.findall("<h2>(.*?)</h2>", text)
    assert headings == [
        "Verdict",
        "What was done to the data",
        "The fit",
        "Scores",
        "What each column does",
        "Coefficients",
    ]
    assert f"right on {test.accuracy:.1%} of {test.rows} held-out test rows" in text
    assert f"commonest class, 1, is right on {test.counts[1] / test.rows:.1%}" in text
    assert "held-out test rows" in page(model, tmp_path, values, labels)


def test_training_rows_never_pass_for_new_ones(tmp_path):
    model = ll.fit(*ring(200, 0), lam=1, degree=2)
    assert "No rows were held out" in page(model, tmp_path)
    assert "No rows were held out" in page(model, tmp_path, *ring(200, 0))
    text = page(model, tmp_path, *ring(200, 1))
    assert "the 200 rows given" in text
    assert "No rows were held out" not in text


def test_warnings_are_in_plain_words(tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 40))
    with pytest.warns(ll.FitWarning):
        text = page(ll.fit(values, np.arange(60) % 2, lam=0, cv=5), tmp_path)
    for words in ("separated", "It overfits", "not clearly more accurate"):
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
    assert found == {"drawn": [True] * 9, "scripts": 0, "fetched": 0, "overflow": 0}


def test_rows_are_not_scored_without_the_offsets_of_the_fit(tmp_path):
    random = np.random.default_rng(0)
    values, offset = random.normal(size=(2, 200))
    labels = 1 * (values + offset + random.logistic(size=200) > 0)
    model = ll.fit(values, labels, offset=offset, lam=1)
    model.report(tmp_path / "page.html", values[:150], labels[:150])
    assert "rows given to this report" not in (tmp_path / "page.html").read_text()
