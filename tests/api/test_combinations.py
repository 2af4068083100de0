"""Seeded combinations of options. Each call agrees across kinds of data, or is an `InputError`.

COMBINATIONS=300 runs the long form, as `make combinations` does.
"""

import os
import pickle
import runpy

import dask.dataframe
import duckdb
import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from pytest import approx

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
ROWS, NUMBERS = 900, ["u", "v", "flag"]
PENALTIES = [{}, {}, {"lam": 0}, {"lam": 1}, {"lam": 2, "l1_ratio": 1}, {"firth": True}]
PENALTIES += [{"lam": [1, 10], "l1_ratio": 0.5}]
TERMS = [{}, {"degree": 2}, {"curves": True}, {"pairs": True}, {"bins": True}]
TERMS += [{"monotone": {"v": -1}}, {"bins": True, "pairs": True}, {"text": "note"}]
TERMS += [{"target": f"y ~ {terms}"} for terms in ("ns(u, df=3) + v * kind", "s(u) + v + kind")]
WEIGHTS = [{}, {}, {"weights": "w", "weight_kind": "count"}, {"class_weight": "balanced"}]
WEIGHTS += [{"weights": "w", "weight_kind": "sampling"}, {"offset": "o"}, {"base_rate": "sample"}]
SPLITS = [{}, {}, {"split": (0.7, 0.3)}, {"cv": 3}, {"split": (0.6, 0.2, 0.2), "ordered": True}]
SPLITS += [{"cv": 3, "group_by": "shop"}]
KINDS = ["dict", "arrow", "csv", "streamed", "dask", "matrix", "sparse"]


def table_of(random, classes):
    u, v, flag = *random.normal(size=(2, ROWS)), 1.0 * (random.random(ROWS) < 0.3)
    kind = random.choice(["a", "b", "c", "d"], ROWS)
    score = np.sin(2 * u) - v + flag + u * (kind == "a") + random.logistic(size=ROWS)
    codes = np.digitize(score, np.quantile(score, np.linspace(0, 1, classes + 2)[2:-1]))
    words = np.array(["red", "green", "blue", "late", "early", "paid"])
    return pd.DataFrame(
        {
            "u": u.round(3),
            "v": v.round(3),
            "flag": flag,
            "kind": kind,
            "gappy": np.where(random.random(ROWS) < 0.1, np.nan, random.normal(size=ROWS).round(2)),
            "note": [" ".join([*random.choice(words, 3), words[code]]) for code in codes],
            "w": random.integers(1, 4, ROWS),
            "o": random.normal(0, 0.3, ROWS).round(2),
            "shop": random.integers(40, size=ROWS),
            "y": np.array(["no", "yes", "maybe", "never"])[codes],
        }
    )


def case_of(seed):
    random = np.random.default_rng(seed)
    frame, kind = table_of(random, random.choice([2, 2, 3, 4])), KINDS[seed % len(KINDS)]
    terms, *others = (one[random.integers(len(one))] for one in (TERMS, PENALTIES, WEIGHTS, SPLITS))
    if terms.keys() & {"curves", "pairs", "bins", "monotone"} and random.random() < 0.8:
        others[0] = {}  # These learn their own penalties, and most others are refused.
    options = {"target": "y"} | terms | others[0] | others[1] | others[2]
    roles = [options[role] for role in ("weights", "offset", "group_by") if role in options]
    is_of_numbers = kind in ("matrix", "sparse") and not terms.keys() & {"text", "target"}
    if not is_of_numbers and kind in ("matrix", "sparse"):
        kind = "dict"
    if kind == "sparse" and terms.keys() & {"curves", "pairs", "bins"}:
        kind = "matrix"  # A sparse one is refused.
    inputs = NUMBERS if is_of_numbers else [*NUMBERS, "kind", "gappy"]
    return frame[[*inputs, *roles, *["note"] * ("text" in options), "y"]], kind, options


def as_kind(frame, kind, folder):
    """The data, and any options that go with it."""
    if kind == "csv":
        frame.to_csv(folder / "rows.csv", index=False)
        return folder / "rows.csv", {}
    if kind == "streamed":
        frame.to_parquet(folder / "rows.parquet", row_group_size=150)
        return folder / "rows.parquet", {"memory": "100kB"}
    if kind == "dask":
        return dask.dataframe.from_pandas(frame, 3), {}
    if kind == "arrow":
        return pyarrow.Table.from_pandas(frame), {}
    return {name: column.tolist() for name, column in frame.items()}, {}


class Calls:
    """Everything that a model can do with some data. Each method gives numbers to compare."""

    def __init__(self, model, data, frame, folder, by_row):
        self.model, self.data, self.frame, self.folder = model, data, frame, folder
        self.labelled = by_row
        self.offset = {name: one for name, one in by_row.items() if name == "offset"}
        self.inputs = model._record.schema.inputs.names
        self.first, self.second = self.inputs[:2]

    def predict(self):
        return np.asarray(self.model.predict_proba(self.data, **self.offset))

    def scores(self):
        """The AUC of streamed rows comes from bins, and has a bound and a test of its own."""
        return [[one.log_loss, one.brier, one.rows] for one in self.model.scores.values()]

    def evaluate(self):
        found = self.model.evaluate(self.data, **self.labelled)
        assert "Accuracy" in str(found)
        return [found.log_loss, found.brier, *found.intervals["log_loss"]]

    def summary(self):
        found = self.model.summary()
        assert found.to_markdown()
        return np.ravel(found.se)

    def importance(self):
        return np.sort(self.model.importance()["importance"])

    def effect(self):
        return self.model.effect(self.first)["log_odds"][[0, -1]]

    def explain(self):
        parts = self.model.explain(self.data, **self.offset).to_frame()
        parts = parts.drop(columns=["row", "class"], errors="ignore")
        margins = np.asarray(self.model.decision_function(self.data, **self.offset))
        assert parts.sum(axis=1).to_numpy() == approx(margins.ravel(), abs=1e-8)
        assert len(self.model.explain(self.data, top=2, **self.offset).sentences()) == ROWS
        return parts["base"].to_numpy()

    def contrast(self):
        held = {name: 0 for name in (self.first, "flag", "x3") if name in self.inputs}
        return self.model.contrast({self.second: 1}, {self.second: 0}, held)["log_odds"]

    def risks(self):
        return self.model.adjusted_risks({self.second: [0, 1]}, self.data, **self.labelled)["risk"]

    def diagnostics(self):
        return np.sort(self.model.diagnostics(self.data, **self.labelled).columns["vif"])

    def scorecard(self):
        return self.model.scorecard()["woe"]

    def drift(self):
        return len(self.model.drift(self.data, **self.offset).drifted)

    def _exported_rows(self):
        return self.frame[:50].assign(
            x1=self.frame.u, x2=self.frame.v, x3=self.frame.flag, offset=self.frame.get("o", 0.0)
        )

    def sql(self):
        self.model.export(self.folder / "m.sql")
        with duckdb.connect() as database:
            database.register("data", self._exported_rows())
            found = database.execute((self.folder / "m.sql").read_text()).df().filter(like="p_")
        assert found.to_numpy() == approx(self.predict()[:50], abs=1e-9)
        return found.to_numpy()

    def python(self):
        self.model.export(self.folder / "m.py")
        score = runpy.run_path(str(self.folder / "m.py"))["predict_proba"]
        found = [score(row) for row in self._exported_rows().to_dict("records")]
        found = np.array([list(one.values()) if isinstance(one, dict) else one for one in found])
        assert found == approx(self.predict()[:50], abs=1e-9)
        return found


def outcomes(calls):
    found = {}
    for name in (name for name in vars(Calls) if name[0] != "_"):
        try:
            found[name] = np.array(getattr(calls, name)(), float)
        except ll.InputError as error:
            found[name] = str(error)
    return found


def draw_everything(model, data, by_row, folder):
    """Each gives a picture or an `InputError`. The report must always be written."""
    model.report(folder / "page.html")
    assert "Verdict" in (folder / "page.html").read_text()
    labelled = [data, by_row.get("target")]
    plots = ll.plot.importance, ll.plot.coefficients, ll.plot.odds_ratios, ll.plot.decision_curve
    cases = [
        *((one, []) for one in plots),
        (ll.plot.forest, labelled),
        (ll.plot.boundary, labelled),
    ]
    for plot, arguments in [*cases, (ll.plot.waterfall, [data])]:
        try:
            assert plot(model, *arguments, ax=Figure()).has_data()
        except ll.InputError as error:
            print(plot.__name__, error)


@pytest.mark.parametrize("seed", range(int(os.environ.get("COMBINATIONS", 7))))
def test_a_combination(seed, tmp_path):
    frame, kind, options = case_of(seed)
    print(kind, options, frame.y.nunique(), "classes")
    (data, more), by_row = as_kind(frame, kind, tmp_path), {}
    if kind in ("matrix", "sparse"):
        data = frame[NUMBERS].to_numpy()
        data = data if kind == "matrix" else scipy.sparse.csr_array(data)
        roles = options.keys() & {"target", "weights", "offset", "group_by"}
        more = {role: frame[options[role]].to_numpy() for role in roles}
        by_row = {role: one for role, one in more.items() if role != "group_by"}
        more |= {"monotone": {"x2": -1}} if "monotone" in options else {}
    try:
        usual = ll.fit(frame, **options)
    except ll.InputError as error:
        with pytest.raises(ll.InputError):
            ll.fit(data, **options | more)
        print("refused:", error)
        return
    model = ll.fit(data, **options | more)
    assert any("Streamed" in note for note in model.notes) == (kind in ("streamed", "dask"))
    model.save(tmp_path / "m.logit")
    loaded = pickle.loads(pickle.dumps(ll.load(tmp_path / "m.logit")))
    wanted = outcomes(Calls(usual, frame, frame, tmp_path, {}))
    for one in (model, loaded):
        for name, found in outcomes(Calls(one, data, frame, tmp_path, by_row)).items():
            if isinstance(wanted[name], str):
                assert isinstance(found, str), f"Only a frame is refused {name}: {wanted[name]}"
            elif isinstance(found, str):
                print("refused:", name, found)
                assert kind in ("streamed", "dask") or one is loaded, found
            elif usual.status != "separated":  # How far such a fit gets is arbitrary.
                assert found == approx(wanted[name], rel=2e-3, abs=2e-3, nan_ok=True), name
    draw_everything(loaded if seed % 2 else model, data, by_row, tmp_path)
