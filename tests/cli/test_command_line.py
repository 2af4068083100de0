import csv
import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import logitlab as ll
from oracles import simulate

VALUES, LABELS = simulate(0, 120, 3, 3)
FRAME = pd.DataFrame(
    {"label": LABELS, "a": VALUES[:, 0], "b": VALUES[:, 1], "w": VALUES[:, 2] ** 2}
)


@pytest.fixture(autouse=True)
def files(tmp_path):
    FRAME.to_csv(tmp_path / "d.csv", index=False)
    ll.fit(tmp_path / "d.csv", "label", lam=1).save(tmp_path / "m.logit")


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        (
            "--classes 0,2 --positive 0 --offset w",
            {"classes": [0, 2], "positive": 0, "offset": "w"},
        ),
        ("--standardize shared --multiclass ovr", {"standardize": "shared", "multiclass": "ovr"}),
        ("--standardize False --no-intercept", {"standardize": False, "intercept": False}),
        ("--degree 3 --orders 1,3 --expand a,b", {"orders": (1, 3), "expand": ["a", "b"]}),
        ("--weights w --class-weight 1=2,2=.5", {"weights": "w", "class_weight": {1: 2, 2: 0.5}}),
    ],
)
def test_fit_matches_python(run, arguments, options):
    done = run("fit", "d.csv", "--target", "first", "--lam", 2, "--json", *arguments.split())
    printed, model = json.loads(done.stdout), ll.fit(FRAME, "label", lam=2, **options)
    assert np.array(printed["coef"]) == approx(model.coef)
    assert printed["intercept"] == approx(model.intercept)
    assert (printed["status"], printed["lam"], printed["terms"]) == ("converged", 2, model.terms)
    assert printed["classes"] == model.classes.tolist()
    assert printed["scores"]["train"]["accuracy"] == approx(model.scores["train"].accuracy)
    assert done.stderr == ""


def test_predict(run, tmp_path):
    model = ll.load(tmp_path / "m.logit")
    run("predict", "m.logit", "d.csv", "-o", "p.csv")
    run("predict", "m.logit", "d.csv", "-o", "p.parquet")
    printed = io.StringIO(run("predict", "m.logit", "d.csv").stdout)
    for table in (
        pd.read_csv(printed),
        pd.read_csv(tmp_path / "p.csv"),
        pd.read_parquet(tmp_path / "p.parquet"),
    ):
        assert list(table) == ["prediction", "p_0", "p_1", "p_2"]
        assert table.pop("prediction").tolist() == model.predict(FRAME).tolist()
        assert table.to_numpy() == approx(model.predict_proba(FRAME))


def test_labels_stay_text(run, tmp_path):
    labels = np.array(['=HYPERLINK("x"),1', "-1", "\x1b[2Jred"])[LABELS]
    ll.fit(FRAME[["a", "b"]], labels, lam=1).save(tmp_path / "m.logit")
    rows = list(csv.reader(io.StringIO(run("predict", "m.logit", "d.csv").stdout)))
    assert {row[0] for row in rows[1:]} == {'\'=HYPERLINK("x"),1', "-1", "\x1b[2Jred"}
    assert "\x1b" not in run("summary", "m.logit").stdout


def test_evaluate_and_summary(run, tmp_path):
    model = ll.load(tmp_path / "m.logit")
    accuracy = model.scores["train"].accuracy
    assert json.loads(run("evaluate", "m.logit", "d.csv", "--json").stdout)["accuracy"] == accuracy
    assert f"{accuracy:.2%}" in run("evaluate", "m.logit", "d.csv").stdout
    assert f"{model.coef[1, 1]:.6g}" in run("summary", "m.logit").stdout
    assert model.summary().to_frame().shape == (12, 3)


def test_a_warning_goes_to_standard_error(run, tmp_path):
    (tmp_path / "s.csv").write_text("x,y\n1,0\n2,0\n3,1\n4,1\n")
    done = run("fit", "s.csv", "--target", "y", "--lam", 0, "--json")
    assert json.loads(done.stdout)["status"] == "separated"
    assert done.stderr.startswith("warning: The classes are separated")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit d.csv --lam 1 -o m.logit", "Likely columns: 'label'"),
        ("fit d.csv --target lable --lam 1 -o m.logit", "Did you mean 'label'"),
        ("fit d.csv --target a --lam 1 -o m.logit", "continuous"),
        ("fit d.csv --target label --lam 1 -o ./d.csv", "also an input"),
        ("fit d.csv --target label --lam 1 -o no/m.logit", "folder does not exist"),
        ("fit d.csv --target label --lam 1 --orders x", "whole numbers"),
        ("predict d.csv d.csv", "not a logitlab model"),
        ("predict m.logit d.csv -o p.xlsx", ".csv or .parquet"),
        ("predict m.logit none.csv -o d.csv", "Cannot read none.csv"),
        ("predict m.logit d.csv -o m.logit", "also an input"),
    ],
)
def test_bad_input_is_one_message_and_harms_no_file(run, tmp_path, arguments, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*arguments.split(), status=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_progress_shows_on_a_terminal(tmp_path):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "logitlab", "fit", "d.csv", "--target", "label", "--lam", "1"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        command, cwd=tmp_path, stderr=terminal, stdout=subprocess.DEVNULL, env=environment
    )
    assert b"reading d.csv" in os.read(reader, 100_000)
    os.close(reader)
    os.close(terminal)


def test_demo(run):
    printed = run("demo").stdout
    assert "ring" in printed
    assert all(words in printed for words in ("charge:plan", "curve"))
    assert float(printed.partition("s, and gets ")[2].partition("%")[0]) > 95


def test_help(run):
    assert all(command in run("--help").stdout for command in ("predict", "evaluate"))
    assert "--standardize" in run("fit", "--help").stdout


def test_tuning_and_table_options_match_python(run, tmp_path):
    frame = FRAME.assign(
        label=LABELS > 0, shop=np.arange(120) % 17, w=np.where(FRAME.w > 3, -1, FRAME.w.round())
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    arguments = (
        "--lam 0.1,1,10 --degree 1,2 --standardize true,shared --categorical w --na-values w=-1 "
        "--exclude b --group-by shop --cv 3 --metric auc --one-se --costs 1,3 --seed 4 --test t.csv"
    )
    printed = json.loads(
        run("fit", "t.csv", "--target", "label", "--json", *arguments.split()).stdout
    )
    with pytest.warns(ll.FitWarning, match="Blank"):
        model = ll.fit(
            frame,
            "label",
            lam=[0.1, 1, 10],
            degree=[1, 2],
            standardize=[True, "shared"],
            categorical=["w"],
            na_values={"w": -1},
            exclude=["b"],
            group_by="shop",
            cv=3,
            metric="auc",
            one_se=True,
            costs=(1, 3),
            seed=4,
            test=frame,
        )
    assert (printed["terms"], printed["coef"]) == (model.terms, approx(model.coef))
    assert (printed["threshold"], len(printed["trials"])) == (0.25, 12)
    assert list(printed["scores"]) == ["train", "validation", "test"]


def test_a_repeated_flag_adds_to_its_list(run):
    flags = "--target", "label", "--lam", 9, "--exclude", "a", "--exclude", "w", "--json"
    assert json.loads(run("fit", "d.csv", *flags).stdout)["terms"] == ["b"]


def test_each_score_is_labelled(run):
    printed = run("fit", "d.csv", "--target", "label", "--split", "70/15/15", "--details").stdout
    assert ["training", "validation", "test"] in [line.split()[:3] for line in printed.splitlines()]


def test_every_row_gets_a_prediction_with_its_kept_columns(run, tmp_path):
    (tmp_path / "new.csv").write_text("id,a,b,w,note\n007,1,2,3,NA\n,,,,\n010,1,,3,=1+1\n")
    done = run("predict", "m.logit", "new.csv", "--keep", "id,note")
    rows = list(csv.reader(io.StringIO(done.stdout)))
    assert [row[:2] for row in rows] == [["id", "note"], ["007", "NA"], ["", ""], ["010", "'=1+1"]]
    assert "Blank cells" in done.stderr


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "summary", "plot"])
def test_a_bare_command_says_what_it_needs(run, command):
    assert "Missing argument" in run(command, status=2).stderr
    assert "Usage" in run(command, "--help").stdout


@pytest.mark.parametrize(
    "flags", [("--effects", "--interval", "profile"), ("--against", "m.logit", "-o", "t.csv")]
)
def test_a_flag_that_a_summary_would_ignore_is_refused(run, tmp_path, flags):
    ll.fit([1, 2, 3, 4, 5], [0, 1, 0, 1, 1], lam=0).save(tmp_path / "m.logit")
    assert flags[0] in run("summary", "m.logit", *flags, status=2).stderr
