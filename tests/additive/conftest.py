import numpy as np
import pandas
import pytest


def simulated(rows, seed=0):
    """A table with a bend, a line, a category, a pair and a column of noise; and its log-odds."""
    random = np.random.default_rng(seed)
    frame = pandas.DataFrame(
        random.uniform(-2, 2, (rows, 4)), columns=["bent", "line", "u", "noise"]
    )
    frame["g"] = random.choice(list("abc"), rows)
    odds = (
        np.sin(2 * frame.bent)
        + 0.5 * frame.line
        + 0.7 * (frame.g == "b")
        + 0.6 * frame.u * frame.line
    )
    return frame.assign(y=1 * (odds + random.logistic(size=rows) > 0)), odds.to_numpy()


@pytest.fixture(scope="session")
def table():
    return simulated(4_000)[0]


@pytest.fixture(scope="session")
def simulate():
    return simulated
