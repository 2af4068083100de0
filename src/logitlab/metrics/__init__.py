"""Scores of predictions against labels."""

from logitlab.metrics.scores import SCORES, Scores, score

__all__ = ["SCORES", "Scores", "score"]
