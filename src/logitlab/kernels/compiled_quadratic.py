"""`kernels.quadratic` and `kernels.active_blocks`, compiled."""

from logitlab.kernels import active_blocks, compiled_vectors, quadratic  # noqa: F401
from logitlab.kernels.compiler import kernel, stand_in

for _name in ("shrink", "remove"):
    stand_in(getattr(quadratic, _name), getattr(quadratic, _name), _nrt=False)
for _part in (quadratic.append, quadratic.add_hessian_times, active_blocks.linearise):
    stand_in(_part, _part)

active_set, sweep = kernel(quadratic.active_set), kernel(quadratic.sweep)
gram_ceiling, shrunk = kernel(quadratic.gram_ceiling), kernel(quadratic.shrunk)
linearise, advance = kernel(active_blocks.linearise), kernel(active_blocks.advance)
newton_step, factorise = kernel(active_blocks.newton_step), kernel(quadratic.factorise)
