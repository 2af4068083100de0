import pytest

from logitlab.kernels import compiled_whole, tiers
from logitlab.solvers import small


@pytest.fixture(autouse=True)
def general_solver(monkeypatch, request):
    """These problems are small for speed, but most are meant for the general solver."""
    if not {"small_solver", "whole_solver"} & set(request.fixturenames):
        monkeypatch.setattr(small, "_MOST_MARGINS", 0)


def use(form, monkeypatch):
    if form == "general":
        monkeypatch.setattr(small, "_MOST_MARGINS", 0)
    if form == "compiled":
        monkeypatch.setattr(tiers, "solve_whole", compiled_whole.solve)


@pytest.fixture(params=["general", "whole", "compiled"])
def small_solver(request, monkeypatch):
    """Each of the ways in which a small problem may be solved."""
    use(request.param, monkeypatch)


@pytest.fixture(params=["whole", "compiled"])
def whole_solver(request, monkeypatch):
    use(request.param, monkeypatch)
