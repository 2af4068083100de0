"""Scores of predictions against labels."""

from logitlab.metrics.scores import SCORES, TITLES, Scores

__all__ = ["SCORES", "TITLES", "Scores"]
