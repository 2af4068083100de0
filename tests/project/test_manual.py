"""The code in the README and the tutorial runs."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import logitlab as ll
from oracles import T

ROOT = Path(__file__).parents[2]


def run_page(name):
    names = {"ll": ll}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL):
        exec(code, names)
    pyplot.close("all")
    return names


def test_the_readme(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page("README.md")["model"].scores["test"].accuracy > 0.9
    assert "Chose lam" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::logitlab.FitWarning")
def test_the_tutorial(data, capsys, tmp_path, monkeypatch):
    for path in data.iterdir():
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    run_page("docs/tutorial.md")
    assert "0.77629" in capsys.readouterr().out
    assert "92.6% of the 10,000 rows given" in (tmp_path / "digits.html").read_text()


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"]\(([^)#]+)", page.read_text())
    ]
    assert len(links) > 20
    assert [link for link in links if not link.exists()] == []


def test_the_public_names_are_those_in_the_manual():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    code = " ".join(
        re.findall(r"```.*?```|`[^`]*`", "".join(map(Path.read_text, pages)), re.DOTALL)
    )
    assert set(re.findall(r"\bll\.(\w+)", code)) == set(dir(ll))
    assert set(re.findall(r"\bll\.plot\.(\w+)", code)) <= set(dir(ll.plot))
    model = ll.fit(*T, lam=0)
    results = model, model.scores["train"], model.summary(), ll.path(*T), ll.Objective(*T)
    members = {name for one in (ll.plot, *results) for name in dir(one) if name[0] != "_"}
    assert members - set(re.findall(r"\w+", code)) == set()
