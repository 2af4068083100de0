"""`kernels.whole`, compiled, with the losses of `kernels.losses`."""

from logitlab.kernels import active_blocks, compiled_quadratic, formulas, losses, quadratic, whole  # noqa: F401
from logitlab.kernels.compiler import kernel, stand_in

stand_in(formulas.binomial_rows, losses.binomial.py_func)  # type: ignore[attr-defined]
stand_in(formulas.multinomial_rows, losses.multinomial.py_func)  # type: ignore[attr-defined]
for _module, _names in (
    (formulas, "promised_gap infeasibility"),
    (quadratic, "factorise active_set gram_ceiling"),
    (active_blocks, "minimise"),
    (whole, "minimise loss_of penalty_of choose restricted hessian model_minimum duality_gap"),
):
    for _name in _names.split():
        stand_in(getattr(_module, _name), getattr(_module, _name))

solve = kernel(whole.solve)
