"""Pages, tables and terminals get nothing that could name a person or do harm."""

import base64
import os
import re
import subprocess
import sys

import dask.dataframe
import numpy as np
import pandas as pd
import pytest

import logitlab as ll
from oracles import simulate


def people():
    values, labels = simulate(0, 400, 1)
    surnames = [f"Rare{chr(97 + at % 26)}{chr(97 + at // 26)}" for at in range(100)]
    surnames += surnames[:40] + ["Smith", "Jones"] * 130
    return pd.DataFrame({"x": values[:, 0], "surname": surnames, "y": labels})


@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("y", {}),
        ("y", {"lam": 0}),
        ("y", {"l1_ratio": 1, "lam": [0.1, 0.3]}),
        ("y", {"split": (0.5, 0.5)}),
        ("y ~ x * surname", {"lam": 1}),
    ],
)
def test_no_page_or_table_names_a_rare_level(target, options, tmp_path):
    frame = people()
    frame.loc[100, "surname"] = "RAREAA"
    ll.fit(frame, target, **options).save(tmp_path / "m.logit")
    model = ll.load(tmp_path / "m.logit")
    model.report(tmp_path / "page.html", frame)
    page = (tmp_path / "page.html").read_text()
    pictures = [base64.b64decode(one).decode() for one in re.findall(r'base64,([^"]+)', page)]
    summary = model.summary()
    for text in (
        page,
        *pictures,
        str(summary),
        summary.to_latex(),
        str(model.marginal_effects(frame)),
    ):
        assert not re.search("Rare[a-z]{2}|RARE", text)
    assert "are not named" in str(summary)
    assert "surname=Rare" in str(model.summary(rare_levels=True))
    assert "surname=Rare" in summary.to_csv()


def test_streamed_levels_are_counted_over_all_rows():
    frame = pd.DataFrame({"c": "usual", "y": np.arange(100_000) % 3 % 2})
    frame.loc[np.arange(6) * 15_001 + 900, "c"] = "six"
    frame.loc[np.arange(4) * 15_001 + 901, "c"] = "four"
    text = str(ll.fit(dask.dataframe.from_pandas(frame, 2), "y", lam=1, memory="1MB").summary())
    assert ("c=six" in text, "c=four" in text) == (True, False)


def test_a_weight_counts_as_rows_unless_it_is_a_sampling_weight():
    frame = pd.DataFrame({"c": list("aabb"), "y": [0, 1, 0, 1], "w": [30, 10, 10, 30]})
    assert "c=b" in str(ll.fit(frame, "y", weights="w", lam=1).summary())
    assert "c=b" not in str(
        ll.fit(frame, "y", weights="w", weight_kind="sampling", lam=1).summary()
    )


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
def test_escape_codes_do_not_reach_a_terminal(tmp_path, run):
    frame = people().assign(y=lambda rows: np.where(rows.y, "\x1b]0;owned\x07", "plain"))
    ll.fit(frame, "y", lam=1).save(tmp_path / "m.logit")
    frame[:5].to_csv(tmp_path / "few.csv", index=False)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "logitlab", "predict", "m.logit", "few.csv", "--keep", "y"]
    subprocess.run(command, cwd=tmp_path, stdout=theirs, check=True)
    shown = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert rb"\x1b]0;owned" in shown
    assert b"\x1b" not in shown
    assert "\x1b]0;owned" in run("predict", "m.logit", "few.csv").stdout  # a pipe gets the data


def test_a_level_that_the_terminal_cannot_encode(tmp_path, run):
    people().replace("Smith", "Łódź").to_csv(tmp_path / "rows.csv", index=False)
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run(
        "fit", "rows.csv", "--target", "y", "-o", "m.logit", env=environment, encoding="cp1252"
    )
    assert r"\u0141ód\u017a" in run("summary", "m.logit", env=environment, encoding="cp1252").stdout
    assert "Saved" in done.stdout


def test_a_person_with_many_trials_is_still_one_row():
    frame = people().assign(n=20, y=np.arange(400) % 21)
    assert "Rare" not in str(ll.fit(frame, "y", trials="n", lam=1).summary())


def test_a_rare_level_is_never_the_reference():
    frame = people().replace({"Smith": None, "Jones": None})
    assert "Rare" not in str(ll.fit(frame, "y", lam=1).summary())
