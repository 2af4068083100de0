"""The exams fit as a pandas and scikit-learn user would write it: exams.py DATA -o MODEL."""

import pickle
import sys
from pathlib import Path

import pandas
from sklearn.linear_model import LogisticRegression

frame = pandas.read_csv(sys.argv[1], header=None)
labels = frame.pop(2)
model = LogisticRegression(solver="newton-cholesky").fit(frame, labels)
print(model.coef_, model.intercept_, model.score(frame, labels))
Path(sys.argv[3]).write_bytes(pickle.dumps(model))
