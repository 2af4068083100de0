import numpy as np
import pandas
import pytest


@pytest.fixture(scope="session")
def loans():
    """A function that deals out so many applicants. `bad` has two classes, and `grade` three."""

    def dealt(rows=2_000, seed=0):
        random = np.random.default_rng(seed)
        frame = pandas.DataFrame(
            {
                "income": np.exp(random.normal(4, 0.5, rows)).round(1),
                "age": random.integers(18, 70, rows),
                "job": random.choice(["clerk", "cook", "pilot"], rows, p=[0.5, 0.3, 0.2]),
                "owns": random.random(rows) < 0.4,
                "applied": pandas.Timestamp("2024-01-01")
                + pandas.to_timedelta(random.integers(0, 180, rows), "D"),
            }
        )
        odds = 4 - np.log(frame.income) - frame.age / 30 + (frame.job == "cook") - frame.owns
        odds += random.logistic(size=rows)
        frame.loc[random.random(rows) < 0.05, "income"] = np.nan
        grade = np.array(["a", "b", "c"])[np.digitize(odds, [-2, 0])]
        return frame.assign(bad=np.where(odds > 0, "yes", "no"), grade=grade)

    return dealt
