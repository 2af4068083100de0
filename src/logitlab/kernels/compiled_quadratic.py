"""`kernels.quadratic` and `kernels.active_blocks`, compiled."""

from logitlab.kernels import active_blocks, compiled_vectors, quadratic  # noqa: F401
from logitlab.kernels.compiler import kernel, stand_in

for _name in ("shrink", "remove"):
    stand_in(getattr(quadratic, _name), getattr(quadratic, _name), _nrt=False)
for _module, _names in (
    (quadratic, "append add_hessian_times sweep"),
    (active_blocks, "linearise newton_step advance"),
):
    for _name in _names.split():
        stand_in(getattr(_module, _name), getattr(_module, _name))

active_set, factorise = kernel(quadratic.active_set), kernel(quadratic.factorise)
gram_ceiling, shrunk = kernel(quadratic.gram_ceiling), kernel(quadratic.shrunk)
linearise, minimise = kernel(active_blocks.linearise), kernel(active_blocks.minimise)
