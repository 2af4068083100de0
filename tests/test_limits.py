"""Each stated limit, in a process with little memory and processor time. Past either, it dies."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import logitlab as ll
from logitlab import limits

resource = pytest.importorskip("resource")

SETTING = """
import gzip, sys, zipfile
import numpy as np, scipy.sparse
import logitlab as ll

X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 2

def wide(columns):
    return scipy.sparse.csr_array((X[:, 0], np.arange(200), np.arange(201)), (200, columns))

def packed(start, filler, megabytes):
    ten = gzip.compress(filler * (10**7 // len(filler)))
    with open("rows.gz", "wb") as file:
        file.write(gzip.compress(start) + ten * (megabytes // 10))
    return "rows.gz"

def workbook(corner=None, padding=0):
    import openpyxl
    book = openpyxl.Workbook()
    for row in [("a", "y"), (1, 0), (2, 1), (3, 0)]:
        book.active.append(row)
    if corner:
        book.active[corner] = 1
    book.save("rows.xlsx")
    with zipfile.ZipFile("rows.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("xl/more.xml", "w") as member:
            member.writelines([bytes(10**7)] * (padding // 10))
    return "rows.xlsx"

def text(content):
    open("rows.txt", "w").write(content)
    return "rows.txt"

try:
    print(eval(sys.argv[1]).status)
except ll.InputError as error:
    print(error)
"""


def capped(code, folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    done = subprocess.run(
        [sys.executable, "-c", SETTING, code],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-2_000:]
    return done.stdout


PAST = {
    "classes": ("ll.fit(np.ones((6003, 1)), np.arange(6003) // 3)", "the limit is 2,000"),
    "degree": ("ll.fit(X, y, degree=31)", "from 1 to 30"),
    "columns": ("ll.fit(wide(2**31), y)", "limit is 100,000,000"),
    "columns for the memory": ("ll.fit(wide(50_000_000), y)", "GB of memory"),
    "a libsvm index": ("ll.fit(text('1 1:1\\n0 2000000000:1\\n'))", "limit is 100,000,000"),
    "polynomial terms": ("ll.fit(np.tile(X, 100), y, degree=6)", "polynomial expansion has"),
    "terms times classes": ("ll.fit(wide(3_000_000), np.arange(200) % 50)", "GB of memory"),
    "a formula's terms": (
        "ll.fit(dict(a=np.arange(9e3) // 3, b=np.arange(9e3) % 3e3, y=np.arange(9000) % 2), "
        "'y ~ C(a) * C(b)', lam=1)",
        "GB of memory",
    ),
    "a formula's length": ("ll.fit(dict(a=X[:, 0], y=y), 'y ~ (a+b+c+d+e+f+g+h)**30')", "200,000"),
    "gzip": ("ll.fit(packed(b'a,y\\n', b'1,0\\n', 20_000), 'y')", "Unpacking"),
    "a streamed line": ("ll.fit(packed(b'a,y\\n1,0\\n', b'1', 5_000), 'y', memory='9MB')", "line"),
    "a workbook's size": ("ll.fit(workbook(padding=900), 'y')", "GB of memory"),
    "a workbook's extent": ("ll.fit(workbook('XFD2600'), 'y')", "GB of memory"),
    "keys of JSON": (
        "ll.fit(text(''.join('{\"k%d\": 1}\\n' % at for at in range(50_000))), 'last')",
        "GB of memory",
    ),
    "an endless device": ("ll.fit('/dev/zero', 'last')", "GB of memory"),
    "an endless model": ("ll.load('/dev/zero')", "not a logitlab model"),
}
WITHIN = {
    "classes": "ll.fit(np.resize(X, (4000, 1)), np.arange(4000) // 2, lam=1e3)",
    "degree": "ll.fit(X[:, :1], y, degree=30, lam=1)",
    "columns": "ll.fit(wide(3_000_000), y, lam=1)",
    "levels": "ll.fit(np.arange(400_000) // 2, np.tile(y, 2000), categorical=[0], lam=1)",
}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit(name, tmp_path):
    code, message = PAST[name]
    assert message in capped(code, tmp_path)


@pytest.mark.parametrize("name", WITHIN)
def test_within_a_limit(name, tmp_path):
    assert capped(WITHIN[name], tmp_path) == "converged\n"


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 9)
    with pytest.raises(ll.InputError, match=r"'id'.* 10 levels; the limit is 9"):
        ll.fit({"id": range(10), "y": [0, 1] * 5}, "y", categorical="id")


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    stated = set(re.findall(r"\| ([\d,]+)", page))
    assert {f"{value:,}" for name, value in vars(limits).items() if "MAX_" in name} <= stated
