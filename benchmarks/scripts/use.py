"""`logitlab predict` or `evaluate`, as a script with a saved pipeline would do it."""

import sys

import joblib
import pandas
from sklearn import metrics

frame = pandas.read_csv("rows.csv")
chances = joblib.load("pipeline.joblib").predict_proba(frame)
predicted = chances.argmax(axis=1)
if sys.argv[1] == "predict":
    columns = {"prediction": predicted, "p_0": chances[:, 0], "p_1": chances[:, 1]}
    pandas.DataFrame(columns).to_csv("scored.csv", index=False)
else:
    print(metrics.classification_report(frame.y, predicted))
    print(metrics.roc_auc_score(frame.y, chances[:, 1]), metrics.log_loss(frame.y, chances))
