import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

import logitlab as ll
from oracles import T, simulate


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(classes, weighted):
    values, labels = simulate(0, 600, 4, classes, strength=3)
    model = ll.fit(values[:300], labels[:300], lam=1)
    values, labels = values[300:], labels[300:]
    weights = np.random.default_rng(0).random(300) if weighted else None
    found = model.evaluate(values, labels, weights=weights)

    said, p, given = model.predict(values), model.predict_proba(values), {"sample_weight": weights}
    average = given | {"average": "binary" if classes == 2 else "macro"}
    ranked = (labels, p[:, 1]) if classes == 2 else (np.eye(classes)[labels], p)
    others = metrics.multilabel_confusion_matrix(labels, said, **given)[:, 0]
    specificity = others[:, 0] / others.sum(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(labels, said, **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, said, **given),
        "precision": metrics.precision_score(labels, said, **average),
        "recall": metrics.recall_score(labels, said, **average),
        "f1": metrics.f1_score(labels, said, **average),
        "specificity": specificity[1] if classes == 2 else specificity.mean(),
        "auc": metrics.roc_auc_score(*ranked, **given),
        "average_precision": metrics.average_precision_score(*ranked, **given),
        "log_loss": metrics.log_loss(labels, p, **given),
        "brier": np.average(
            np.square(ranked[0] - ranked[1]).reshape(300, -1).sum(axis=1), weights=weights
        ),
    }
    assert {name: getattr(found, name) for name in expected} == approx(expected)
    assert found.confusion == approx(metrics.confusion_matrix(labels, said, **given))
    assert found.counts == approx(np.bincount(labels, weights))


def test_equal_rows_tie():
    assert ll.fit(*T, lam=0).scores["train"].auc == 0.75


def test_saturated_probabilities_keep_their_order():
    with pytest.warns(ll.FitWarning, match="far outside"):
        assert ll.fit(*T, lam=0).evaluate([[30], [40], [50]], [0, 1, 1]).auc == 1


def test_undefined_is_said_to_be_undefined():
    scores = ll.fit(*T, lam=0).evaluate([[0], [0]], [0, 0])
    assert np.isnan([scores.precision, scores.recall, scores.auc, scores.f1]).all()
    assert scores.to_dict()["precision"] is None
    assert scores.specificity == 1
    assert "undefined" in str(scores)


def test_many_classes_list_their_commonest_mistakes():
    values, labels = simulate(1, 1_000, 3, 40, strength=0.5)
    assert "commonest mistakes" in str(ll.fit(values, labels, lam=1).scores["train"])
