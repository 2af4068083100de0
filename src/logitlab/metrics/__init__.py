"""Scores of predictions against labels."""

from logitlab.metrics.scores import SCORES, TITLES, Scores, score

__all__ = ["SCORES", "TITLES", "Scores", "score"]
