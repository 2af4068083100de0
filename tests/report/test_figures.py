"""What the pictures show, read back from Matplotlib's artists."""

import io
import itertools

import numpy as np
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.contour import ContourSet
from pytest import approx
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_digits
from sklearn.metrics import roc_curve

import logitlab as ll
from logitlab.cli.demo import ring
from oracles import T, simulate

RING = ring(300, 0)
DIGITS = load_digits(return_X_y=True)


def lines_of(ax):
    contours = [one for one in ax.collections if isinstance(one, ContourSet)]
    return np.vstack([path.vertices for one in contours for path in one.get_paths()])


def points_of(ax):
    return [one for one in ax.collections if isinstance(one, PathCollection)]


def words(ax):
    return " ".join(text.get_text().replace("\n", " ") for text in ax.texts)


@pytest.mark.parametrize(
    "options", [{"degree": 2}, {"degree": 6}, {"degree": 2, "threshold": 0.2, "positive": "ring"}]
)
def test_the_boundary_is_where_the_probability_is_the_threshold(options):
    table = {"x": 2000 + 10 * RING[0]["x"], "y": RING[0]["y"] / 1000}
    model = ll.fit(table, RING[1], lam=1, **options)
    x, y = lines_of(ll.plot.boundary(model, table, RING[1])).T
    chances = model.predict_proba({"x": x, "y": y})[:, list(model.classes).index(model.positive)]
    assert len(chances) > 200
    assert chances == approx(options.get("threshold", 0.5), abs=1e-3)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_other_columns_are_held_at_their_medians_and_the_picture_says_so(storage):
    values, labels = simulate(0, 300, 4)
    values[:, 1] += 5
    values[values[:, 3] < 1, 3] = 0
    model = ll.fit(storage(values), labels, lam=1)
    ax = ll.plot.boundary(model, columns=["x3", "x1"])
    rows = np.tile(np.median(values, axis=0), (len(lines_of(ax)), 1))
    rows[:, [2, 0]] = lines_of(ax)
    assert model.predict_proba(rows)[:, 1] == approx(0.5, abs=1e-9)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x3", "x1")
    assert "2 other columns are held at the median" in words(ax)


def test_a_category_is_held_at_its_commonest_level():
    table = RING[0] | {"kind": np.where((RING[1] == "blob") & (RING[0]["x"] > 0), "a", "b")}
    model = ll.fit(table, RING[1], lam=1, degree=2)
    x, y = lines_of(ll.plot.boundary(model)).T
    assert model.predict_proba({"x": x, "y": y, "kind": ["b"] * len(x)}) == approx(0.5, abs=1e-3)


def test_twelve_classes_keep_their_colours_in_regions_points_and_legend():
    labels = np.arange(600) % 12
    centres = 4 * np.column_stack([np.cos(labels * np.pi / 6), np.sin(labels * np.pi / 6)])
    model = ll.fit(centres + np.random.default_rng(0).normal(0, 0.3, (600, 2)), labels, lam=1)
    ax = ll.plot.boundary(model)
    legend = [to_hex(handle.get_color()) for handle in ax.get_legend().legend_handles]
    assert len(set(legend)) == 12
    assert [to_hex(one.get_facecolor()[0]) for one in points_of(ax)] == legend
    picture, (left, right, low, high) = ax.images[0].get_array(), ax.images[0].get_extent()
    for colour, (x, y) in zip(legend, centres, strict=False):
        cell = np.array([(y - low) / (high - low), (x - left) / (right - left)]) * len(picture)
        ink, wanted = 1 - picture[tuple(cell.astype(int))][:3], 1 - np.array(to_rgb(colour))
        assert np.asarray(ink / ink.sum()) == approx(wanted / wanted.sum())
    second, first = np.sort(model.predict_proba(lines_of(ax)))[:, -2:].T
    assert np.quantile(first - second, 0.9) < 1e-3


def test_one_column_gives_the_curve():
    model = ll.fit(*T, lam=0)
    x, y = ll.plot.boundary(model).lines[0].get_data()
    assert y == approx(model.predict_proba(x)[:, 1])


def test_many_rows_are_sampled_and_a_rare_class_stays():
    values, labels = np.random.default_rng(0).normal(size=(300_000, 2)), np.arange(300_000) < 20
    ax = ll.plot.data(values, labels)
    common, rare = (len(one.get_offsets()) for one in points_of(ax))
    assert (common < 5_000, rare) == (True, 20)
    assert "of 300,000 rows are drawn" in words(ax)


def test_the_grid():
    figure = ll.plot.boundaries(*RING, degree=[1, 2], lam=[0, 1, 10])
    titles = [ax.get_title().split("\n")[0] for ax in figure.axes]
    assert titles == [f"degree {d}, lam {lam}" for lam, d in itertools.product([0, 1, 10], [1, 2])]


def test_loss_and_validation():
    models = [ll.fit(*RING, degree=2, method=method) for method in ("auto", "bfgs")]
    ax = ll.plot.loss(models)
    assert [text.get_text() for text in ax.get_legend().texts] == ["auto", "bfgs"]
    assert ax.lines[1].get_ydata() == approx(models[1].history)
    curve, chosen = ll.plot.validation(models[0]).lines
    assert curve.get_xdata()[np.argmin(curve.get_ydata())] == chosen.get_xdata()[0] == models[0].lam


@pytest.mark.parametrize("rows", [150, 5_000])
def test_curves_agree_with_scikit_learn_after_saving(rows, tmp_path):
    values, labels = simulate(0, rows, 2, strength=3)
    ll.fit(values, labels, lam=1).save(tmp_path / "m")
    model = ll.load(tmp_path / "m")
    chances = model.predict_proba(values)[:, 1]
    false, true, _ = roc_curve(labels, chances, drop_intermediate=False)
    x, y = ll.plot.roc(model).lines[0].get_data()
    assert set(zip(x, y, strict=True)) <= set(zip(false, true, strict=True))
    assert np.trapezoid(y, x) == approx(model.scores["train"].auc, abs=2e-4)
    recall, precision = ll.plot.precision_recall(model).lines[0].get_data()
    assert (recall[-1], precision[-1]) == approx((1, labels.mean()))
    observed, claimed = calibration_curve(labels, chances, n_bins=10, strategy="quantile")
    drawn = ll.plot.calibration(model).lines[1].get_xydata()
    assert drawn == approx(np.column_stack([claimed, observed]))


def test_confusion_and_coefficients():
    values, labels = simulate(0, 200, 3)
    model = ll.fit(values * [1, 100, 0.01], labels, lam=1)
    cells = [text.get_text() for text in ll.plot.confusion(model).texts[:4]]
    assert cells == [str(count) for count in model.scores["train"].confusion.ravel()]
    ax, effects = ll.plot.coefficients(model), ll.fit(values, labels, lam=1).coef * values.std(0)
    assert [bar.get_width() for bar in ax.patches] == approx(sorted(effects, key=abs)[::-1])


def test_images():
    images, digits = DIGITS
    model = ll.fit(images, digits, lam=30, standardize="shared")
    assert np.array_equal(ll.plot.image(images, 5).images[0].get_array().ravel(), images[5])
    assert np.array_equal(ll.plot.image(images[5]).images[0].get_array().ravel(), images[5])
    assert np.array_equal(
        ll.plot.weights(model).axes[3].images[0].get_array().ravel(), model.coef[3]
    )
    wrong = np.flatnonzero(model.predict(images) != digits)
    worst = wrong[model.predict_proba(images[wrong]).max(axis=1).argmax()]
    first = ll.plot.mistakes(model, images, digits).axes[0]
    assert np.array_equal(first.images[0].get_array().ravel(), images[worst])
    assert first.get_title().startswith(f"{digits[worst]}, said {model.predict(images[worst])[0]}")


@pytest.mark.parametrize(
    "kind", ["boundary", "confusion", "roc", "precision_recall", "calibration", "coefficients"]
)
@pytest.mark.parametrize("count", [2, 26])
def test_awkward_names_stay_text_and_the_callers_axes_are_used(kind, count):
    values, codes = simulate(0, 600, 2, count, strength=0.5)
    names = np.array([f"_{code} $\\bad{{$ {'long ' * 20}" for code in range(count)])
    model = ll.fit({"$a^$": values[:, 0], "b\n" * 50: values[:, 1]}, names[codes], lam=1)
    figure, ax = pyplot.subplots()
    assert getattr(ll.plot, kind)(model, ax=ax) is ax
    figure.savefig(io.BytesIO())  # it would fail on the mathematics
    assert pyplot.get_fignums() == [figure.number]


def test_what_cannot_be_drawn_is_explained(tmp_path):
    model = ll.fit(RING[0] | {"kind": ["a", "b", "c"] * 100}, RING[1], lam=1)
    model.save(tmp_path / "m")
    for draw, message in [
        (lambda: ll.plot.boundary(ll.load(tmp_path / "m")), "Give the data"),
        (lambda: ll.plot.boundary(model, columns=["x", "kind"]), "numeric inputs"),
        (lambda: ll.plot.boundary(model, columns=["z"]), "no column 'z'"),
        (lambda: ll.plot.validation(model), "chose nothing"),
        (lambda: ll.plot.weights(model), "each pixel"),
        (lambda: ll.plot.image(np.ones((3, 7))), "square"),
    ]:
        with pytest.raises(ll.InputError, match=message):
            draw()


def test_the_command(run, tmp_path):
    rows = np.column_stack([*RING[0].values(), RING[1] == "blob"])
    np.savetxt(tmp_path / "d.csv", rows, "%g", ",", header="a,b,y", comments="")
    run("fit", "d.csv", "--target", "y", "--degree", 2, "-o", "m")
    run("plot", "boundary", "m", "d.csv", "-o", "b.png")
    run("plot", "boundaries", "d.csv", "--target", "y", "--degree", "2", "-o", "g.pdf")
    run("plot", "precision-recall", "m", "-o", "p.svg")
    starts = [(tmp_path / name).read_bytes()[1:4] for name in ("b.png", "g.pdf", "p.svg")]
    assert starts == [b"PNG", b"PDF", b"?xm"]
    assert "MODEL DATA" in run("plot", "boundary", "m", "-o", "b.png", status=2).stderr
    assert "--top" in run("plot", "roc", "m", "--top", 3, "-o", "b.png", status=2).stderr
    assert "written as" in run("plot", "roc", "m", "-o", "b.doc", status=2).stderr
