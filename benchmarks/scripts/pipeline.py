"""A table to a saved model, as a pandas and scikit-learn user would write it."""

import argparse
import pickle
from pathlib import Path

import pandas
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("-o")
parser.add_argument("--target", help="a name; without one, the last column and no header")
parser.add_argument("--tune", action="store_true")
arguments = parser.parse_args()

header = 0 if arguments.target else None
frame = pandas.read_csv(arguments.data, header=header, skipinitialspace=True, na_values="?")
labels = frame.pop(arguments.target or frame.columns[-1])
if "time_hour" in frame:
    frame["time_hour"] = pandas.to_datetime(frame["time_hour"]).astype("int64")
columns = make_column_transformer(
    (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
        make_column_selector(dtype_include="number"),
    ),
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
)
# The default solver and tolerance, which stop well short of the minimum that logitlab reaches.
if arguments.tune:
    estimator = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1_000)
else:
    estimator = LogisticRegression(max_iter=1_000)
model = make_pipeline(columns, estimator).fit(frame.rename(columns=str), labels)
Path(arguments.o).write_bytes(pickle.dumps(model))
