"""`kernels.quadratic` and `kernels.active_blocks`, compiled."""

from logitlab.kernels import active_blocks, compiled_vectors, quadratic  # noqa: F401
from logitlab.kernels.compiler import as_they_are, kernel

as_they_are(quadratic, "shrink remove", _nrt=False)
as_they_are(quadratic, "append add_hessian_times sweep")
as_they_are(active_blocks, "linearise newton_step advance")

active_set, factorise = kernel(quadratic.active_set), kernel(quadratic.factorise)
gram_ceiling, shrunk = kernel(quadratic.gram_ceiling), kernel(quadratic.shrunk)
linearise, minimise = kernel(active_blocks.linearise), kernel(active_blocks.minimise)
