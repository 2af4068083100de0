import re
from pathlib import Path


def test_the_example_runs(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    names = {}
    exec(code, names)
    assert names["model"].scores["test"].accuracy > 0.9
    assert "Chose lam" in capsys.readouterr().out
