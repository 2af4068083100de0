"""Seeded damage to every kind of input. Each result works, or gets an InputError."""

import contextlib
import copy
import gzip
import io
import json
import re
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore::logitlab.FitWarning")

SPLINTERS = re.findall(rb"\S+", b", ; \" ' # = : - . e { } [ ] \\ / % ( ) 0 1 -1 nan inf NA null")
SPLINTERS += [b"\n", b"\r", b"\r\n", b"\t", b" ", b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\xe9"]
SPLINTERS += [b"1e999", b"1e308", b"1e-320", b"9" * 25, b"9" * 5_000, b"[" * 2_000, b"\x1a"]
SPLINTERS += [b"31/02/2024", b"0000-00-00", b"\xff\xff\xff\x7f"]
SPLINTERS += map(str.encode, "\u00b2\u0663\u2212\u20ac\u2028\U0001f600")
WORDS = re.findall(
    r"\S+",
    "+ - * : / ** ^ ( ) ( ) , ~ | . 0 1 2 -1 1e400 99999999999 == > ` ' [ ] { } = %in% "
    "size day town y size town 'b' df= df=3 degree= knots= None True lambda: __import__ "
    "C( I( np.log( exp( bs( cr( poly( scale( center( where( Treatment( Q(",
)
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 10**30, 0.5, 1e308, float("nan"), "", "x", [], {}]
ODD_VALUES += [[None], [[1]], ["x", "x"], [-1], {"numbered": 10**12}, "model/coef.npy"]


def frame():
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": generator.gamma(2, size=40).round(2),
            "day": (np.datetime64("2024-01-13") + generator.integers(0, 300, 40)).astype(str),
            "town": generator.choice(["a", "b", "c, d"], 40),
            "y": generator.integers(0, 2, 40),
        }
    )


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def samples():
    table = frame()
    numbers = table[["size", "y"]].to_numpy()
    days = table.assign(day=pd.to_datetime(table.day).dt.strftime("%d %b %y"))
    return {
        "csv": table.to_csv(index=False).encode(),
        "european": b"A title\r\n" + days.to_csv(sep=";", decimal=",").encode("cp1252"),
        "spaces": written(lambda stream: np.savetxt(stream, numbers, "%g")),
        "utf-16": table.to_csv(sep="\t", index=False).encode("utf-16"),
        "gzip": gzip.compress(table.to_csv(index=False).encode(), mtime=0),
        "json": table.to_json(orient="records", lines=True).encode(),
        "libsvm": "".join(f"{y:g} 1:{size} 3:{y + size % 3}\n" for size, y in numbers).encode(),
        "idx": struct.pack(">HBBII", 0, 8, 2, 40, 2) + numbers.astype(np.uint8).tobytes(),
        "npy": written(lambda stream: np.save(stream, numbers)),
        "npz": written(lambda stream: np.savez(stream, x=numbers[:, :1], y=numbers[:, 1])),
        "sparse": written(
            lambda stream: scipy.sparse.save_npz(stream, scipy.sparse.csr_array(numbers))
        ),
        "parquet": written(lambda stream: table.to_parquet(stream, compression=None)),
        "xlsx": written(lambda stream: table.to_excel(stream, index=False)),
    }


def pick(generator, items):
    return items[generator.integers(len(items))]


def damaged(generator, content):
    if content.startswith(b"PK") and generator.random() < 0.8:  # or only the checksum is tested
        archive = zipfile.ZipFile(io.BytesIO(content))
        name = pick(generator, archive.namelist())
        return with_member(content, name, damaged(generator, archive.read(name)))
    for _ in range(generator.geometric(0.4)):
        at = int(len(content) * generator.random() ** pick(generator, [1, 4]))
        piece = pick(generator, [b"", generator.bytes(1), *[pick(generator, SPLINTERS)] * 4])
        gone = pick(generator, [0, 0, 1, len(piece), len(piece), 10, 100, 10_000])
        content = content[:at] + piece + content[at + gone :]
    return content


def with_member(content, name, member):
    def write(stream):
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
            for one in old.namelist():
                new.writestr(one, member if one == name else old.read(one))

    return written(write)


def outcomes(attempt, seeds):
    """How many attempts worked, and how many were refused."""
    worked = 0
    for seed in seeds:
        with contextlib.suppress(ll.InputError):
            attempt(np.random.default_rng(seed))
            worked += 1
    return worked, len(seeds) - worked


def assert_predicts(model, data):
    assert model.predict_proba(data).sum(axis=1) == pytest.approx(1)


def file_attempt(kind, folder):
    content, path = samples()[kind], folder / "rows"

    def attempt(generator):
        path.write_bytes(damaged(generator, content))
        target = None if kind == "libsvm" else "last"
        with contextlib.chdir(folder):  # a folder's files are read in chunks
            data = pick(generator, [path, path, "r*"])
            assert_predicts(ll.fit(data, target, lam=1), data)

    return attempt


def formula_attempt():
    table, starts = (
        frame(),
        ["bs( size , df=4 ) + town", "np.log( size ) * C( town )", "day : town"],
    )

    def attempt(generator):
        words = pick(generator, starts).split()
        for _ in range(generator.geometric(0.5)):
            at = generator.integers(len(words) + 1)
            words[at : at + generator.integers(2)] = [
                pick(generator, WORDS) for _ in range(generator.integers(3))
            ]
        assert_predicts(ll.fit(table, f"y ~ {' '.join(words)}", lam=1), table)

    return attempt


MODELS = {
    "inference": lambda table: ll.fit(table, "y", lam=0),
    "lasso": lambda table: ll.fit(table, "town", l1_ratio=1, degree=2, lam=[1, 3], cv=2),
    "formula": lambda table: ll.fit(table, "y ~ bs(size, df=4) + town", firth=True),
}


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def model_attempt(kind, folder):
    table, path = frame(), folder / "model"
    MODELS[kind](table).save(path)
    content = path.read_bytes()
    original = json.loads(zipfile.ZipFile(path).read("model.json"))

    def attempt(generator):
        manifest = copy.deepcopy(original)
        holder, key = pick(generator, list(places(manifest)))
        holder[key] = pick(generator, ODD_VALUES)
        changed = with_member(content, "model.json", json.dumps(manifest))
        path.write_bytes(changed if generator.random() < 0.8 else damaged(generator, content))
        model = ll.load(path)
        assert_predicts(model, table)
        assert len(model.predict(table)) == len(table)
        assert all(map(str, (model, model.summary(), *model.scores.values())))
        model.save(path)

    return attempt


@pytest.mark.parametrize("kind", list(samples()))
def test_files(kind, tmp_path):
    worked, refused = outcomes(file_attempt(kind, tmp_path), range(80))
    assert refused
    assert worked or kind in ("gzip", "parquet")


def test_formulas():
    assert all(outcomes(formula_attempt(), range(400)))


@pytest.mark.parametrize("kind", MODELS)
def test_model_files(kind, tmp_path):
    assert all(outcomes(model_attempt(kind, tmp_path), range(400)))
