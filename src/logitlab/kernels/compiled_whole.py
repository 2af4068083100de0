"""`kernels.whole`, compiled, with the losses of `kernels.losses`."""

from logitlab.kernels import active_blocks, compiled_quadratic, formulas, losses, quadratic, whole  # noqa: F401
from logitlab.kernels.compiler import as_they_are, kernel, stand_in

stand_in(formulas.binomial_rows, losses.binomial.py_func)  # type: ignore[attr-defined]
stand_in(formulas.multinomial_rows, losses.multinomial.py_func)  # type: ignore[attr-defined]
as_they_are(formulas, "promised_gap infeasibility")
as_they_are(quadratic, "factorise active_set gram_ceiling")
as_they_are(active_blocks, "minimise")
as_they_are(whole, "minimise loss_of penalty_of choose restricted hessian")
as_they_are(whole, "model_minimum duality_gap")

solve = kernel(whole.solve)
