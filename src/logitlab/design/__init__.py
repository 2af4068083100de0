"""How a block of columns is stored, and the products that a fit needs from it."""

from logitlab.design.base import Design
from logitlab.design.dense import dense_design

__all__ = ["Design", "dense_design"]
