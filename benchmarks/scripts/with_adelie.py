"""A lasso path of the arrays in this folder. It writes its time, and then the coefficients."""

import os
import sys
import time

import adelie
import numpy as np
import scipy.sparse

tolerance, folds, columns = float(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
labels, weights, lams, values = map(np.fromfile, ("labels", "weights", "lams", "values"))
if os.path.exists("starts"):
    parts = values, *(np.fromfile(name).astype(np.int32) for name in ("rows", "starts"))
    values = adelie.matrix.sparse(scipy.sparse.csc_matrix(parts, (len(labels), columns)))
else:
    values = values.reshape(columns, -1).T
assert labels.max() == 1, "its multinomial penalty always groups the classes"
options = {"lmda_path": lams, "tol": tolerance, "irls_tol": tolerance, "max_iters": 10**8}
options |= {"early_exit": False, "progress_bar": False, "n_threads": 2 if columns < 2000 else 1}


def fit(weights):
    return adelie.grpnet(values, adelie.glm.binomial(labels, weights=weights), **options)


times = []
while sum(times) < 0.3 or (len(times) < 3 and sum(times) < 1.5):
    started = time.perf_counter()
    for fold in range(folds):  # its own cross-validation takes no grid
        fit((np.arange(len(labels)) % folds != fold) * weights)
    state = fit(weights)
    times.append(time.perf_counter() - started)
coefs = np.column_stack([state.intercepts, state.betas.toarray()])
np.append(np.median(times), coefs).tofile("found")
