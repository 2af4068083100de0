import inspect
import pickle

import numpy as np
import pandas
import pytest
from pytest import approx
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import logitlab as ll

pytestmark = pytest.mark.filterwarnings("ignore:Blank cells")


@pytest.fixture
def rows(loans):
    data = loans(600)
    return data.drop(columns=["bad", "grade"]), data.bad


def test_its_parameters_are_the_options_of_fit():
    options = list(inspect.signature(ll.fit).parameters.values())[2:]
    assert ll.Classifier().get_params() == {one.name: one.default for one in options} | {
        "formula": None
    }
    assert repr(clone(ll.Classifier(pairs=3).set_params(seed=1))) == "Classifier(pairs=3, seed=1)"


def test_cross_validation_scores_what_fit_would(rows):
    (X, y), folds, wanted = rows, KFold(3), []
    for training, test in folds.split(X):
        model = ll.fit(X.iloc[training], y.iloc[training], curves=True)
        wanted.append(-log_loss(y.iloc[test], model.predict_proba(X.iloc[test])))
    found = cross_val_score(ll.Classifier(curves=True), X, y, cv=folds, scoring="neg_log_loss")
    assert found == approx(wanted)


def test_in_a_search_and_a_pipeline_and_pictures(rows):
    search = GridSearchCV(ll.Classifier(), {"lam": [1, 1e6]}, cv=2, scoring="neg_log_loss").fit(
        *rows
    )
    assert search.best_params_ == {"lam": 1}
    assert len(ll.plot.importance(search).patches) == 5
    step = FunctionTransformer(lambda frame: frame.drop(columns="job"))
    pipeline = make_pipeline(step, ll.Classifier(lam=1)).fit(
        *rows, classifier__sample_weight=np.full(600, 2)
    )
    assert pipeline[-1].model_.scores["train"].rows == 1_200
    assert pipeline[-1].feature_names_in_.tolist() == ["income", "age", "owns", "applied"]
    assert ll.plot.roc(source=pipeline[-1]).lines
    assert ll.plot.coefficients(ll.LogisticRegression().fit(rows[0][["age"]], rows[1])).patches
    with pytest.raises(ll.InputError, match="pass the last step"):
        ll.plot.roc(pipeline)


@pytest.mark.parametrize("names", [{"yes": "bad", "no": "good"}, {"yes": 1, "no": 0}])
def test_the_classes_are_in_scikit_learns_order(rows, names):
    X, y = rows[0], rows[1].map(names)
    for labels in (y, y.astype(pandas.CategoricalDtype(sorted(set(y))[::-1], ordered=True))):
        fitted = pickle.loads(pickle.dumps(ll.Classifier(lam=1).fit(X, labels)))
        assert fitted.classes_.tolist() == sorted(set(y))
        chances = fitted.predict_proba(X)
        assert chances[:, 1].mean() == approx((y == fitted.classes_[1]).mean())
        assert fitted.decision_function(X) == approx(np.log(chances[:, 1] / chances[:, 0]))
        assert (fitted.predict(X) == fitted.classes_[chances.argmax(axis=1)]).all()


def test_a_formula(rows):
    fitted = ll.Classifier(formula="np.log(age) * job", lam=0).fit(*rows)
    wanted = ll.fit(rows[0].assign(y=rows[1]), "y ~ np.log(age) * job", lam=0)
    assert fitted.predict_proba(rows[0]) == approx(wanted.predict_proba(rows[0]))
    assert fitted.n_features_in_ == 5
