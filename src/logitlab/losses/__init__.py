"""Losses as functions of the margins, which have shape (outputs, rows)."""

from logitlab.losses.base import Local, Loss, Response
from logitlab.losses.binomial import Binomial
from logitlab.losses.multinomial import Multinomial

__all__ = ["Binomial", "Local", "Loss", "Multinomial", "Response"]
