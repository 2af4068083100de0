import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import logitlab as ll
from logitlab.model.file import VERSION
from logitlab.terms.block import Block
from oracles import T, simulate

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def saved(tmp_path):
    ll.fit(*T, lam=0).save(tmp_path / "t.logit")
    return tmp_path / "t.logit"


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([False, True], {}),
        (["no", "sí"], {"degree": 3, "positive": "no"}),
        ([1.5, 2, "many"], {"lam": 0, "intercept": False}),
        ([3, 7, 9], {"multiclass": "ovr", "standardize": "shared", "class_weight": "balanced"}),
    ],
)
def test_round_trip(tmp_path, labels, options):
    values, codes = simulate(0, 200, 2, len(labels))
    model = ll.fit(values + 100, [labels[code] for code in codes], **{"lam": 1} | options)
    model.save(tmp_path / "m.logit")
    for copy in (ll.load(tmp_path / "m.logit"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(values + 100), model.predict_proba(values + 100))
        assert [(c, type(c)) for c in copy.classes.tolist()] == [(c, type(c)) for c in labels]
        assert str(copy.summary()) == str(model.summary())
        assert copy.scores["train"].to_dict() == model.scores["train"].to_dict()
    ll.load(tmp_path / "m.logit").save(tmp_path / "again.logit")
    assert (tmp_path / "again.logit").read_bytes() == (tmp_path / "m.logit").read_bytes()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.logit")), ids=lambda path: path.name)
def test_released_files_still_open(path):
    """These files are never written again: they stand for those that users hold."""
    expected = json.loads(path.with_suffix(".json").read_text())
    model = ll.load(path)
    assert model.predict_proba(expected["data"]) == approx(np.array(expected["probabilities"]))
    assert model.predict(expected["data"]).tolist() == expected["predictions"]
    assert model.terms == expected["terms"]
    assert model.coef == approx(np.array(expected["coef"]))
    assert model.scores["train"].log_loss == expected["log_loss"]
    assert model.terms[0] in model.summary().to_csv()
    if expected.get("se"):
        assert model.summary().se == approx(np.array(expected["se"]))


@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.logit")), ids=lambda path: path.name)
def test_released_files_open_whole(path, tmp_path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), ll.load(path)
    model.report(tmp_path / "page.html")
    assert "Verdict" in (tmp_path / "page.html").read_text()
    rows, first = expected["data"], expected.get("first")
    readers = {
        "importance": lambda: model.importance()["importance"],
        "band": lambda: model.effect(first)["upper"],
        "reasons": lambda: model.explain(rows, top=1)["size_1"],
        "drift": lambda: model.drift(rows)["psi"],
        "points": lambda: model.scorecard().score(rows),
        "auc_interval": lambda: np.array(model.scores["train"].intervals["auc"]),
    }
    for name in readers.keys() & expected.keys():
        assert readers[name]() == approx(np.array(expected[name])), name


def test_the_fixtures_of_this_format_have_every_kind_of_term():
    kinds = set()
    for path in FIXTURES.glob(f"format-{VERSION}-*.logit"):
        manifest = json.loads(zipfile.ZipFile(path).read("model.json"))
        kinds |= {block["kind"] for block in manifest["model"]["terms"]["blocks"]}
    assert kinds == {block.kind for block in Block.__subclasses__()}


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_truncated(saved):
    content = saved.read_bytes()
    for length in (0, 10, 200, len(content) // 2, len(content) - 1):
        saved.write_bytes(content[:length])
        with pytest.raises(ll.InputError, match="truncated or damaged"):
            ll.load(saved)


def test_a_flipped_byte_is_refused_or_harmless(saved):
    content, expected = saved.read_bytes(), ll.load(saved).predict_proba(T[0])
    refused = 0
    for position in range(0, len(content), 7):
        saved.write_bytes(
            content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :]
        )
        try:
            assert np.array_equal(ll.load(saved).predict_proba(T[0]), expected)
        except ll.InputError:
            refused += 1
    assert refused > len(content) / 14


def test_foreign(tmp_path):
    np.savez(tmp_path / "a.npz", coef=np.ones(3))
    (tmp_path / "b.pkl").write_bytes(pickle.dumps({"coef": list(range(50))}))
    (tmp_path / "c.csv").write_text("a,b\n1,2\n")
    for path in tmp_path.iterdir():
        with pytest.raises(ll.InputError, match="not a logitlab model"):
            ll.load(path)


def test_newer(saved):
    rewrite(saved, lambda manifest: manifest.update(version=99))
    with pytest.raises(ll.InputError, match=r"version 99.*Upgrade"):
        ll.load(saved)


@pytest.mark.parametrize(
    "change", [{"classes": [0, 1, 2]}, {"coef": "model/history.npy"}, {"status": "fine"}]
)
def test_inconsistent(saved, change):
    rewrite(saved, lambda manifest: manifest["model"].update(change))
    with pytest.raises(ll.InputError, match="damaged"):
        ll.load(saved)


def test_compressed_members_are_not_unpacked(saved):
    rewrite(saved, lambda _: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ll.InputError, match="compression"):
        ll.load(saved)


def test_a_failed_save_harms_nothing(saved, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        ll.fit(*T, lam=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_permissions_and_links(saved):
    saved.chmod(0o600)
    (link := saved.with_name("latest")).symlink_to(saved)
    ll.fit(*T, lam=1).save(link)
    assert link.is_symlink()
    assert (ll.load(saved).lam, saved.stat().st_mode & 0o777) == (1, 0o600)
