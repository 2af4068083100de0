"""Rows as points, coloured by class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D

from logitlab.arrays import Floats, Indices
from logitlab.dataset.rows import Rows
from logitlab.errors import InputError, listing
from logitlab.report.figures import palette, style
from logitlab.table.schema import Encoded, Schema

_MOST_POINTS = 4_000
_MOST_CELLS = 4_000_000
_LONGEST_LEGEND = 48


class Points(NamedTuple):
    schema: Schema
    encoded: Encoded
    codes: Indices
    classes: list[Any]
    target: str | None
    total: int  # rows, before any were left out
    shares: Floats | None  # of successes, if each row had many trials

    @classmethod
    def of(cls, rows: Rows, schema: Schema) -> Points:
        """A sample of many rows, in which a rare class keeps enough of its own to be seen."""
        codes, total = rows.target.codes, rows.table.rows
        counts = np.bincount(codes)
        width = 1 if rows.table.is_sparse else len(schema.inputs.names)
        most = max(200, min(_MOST_POINTS, _MOST_CELLS // max(1, width)))
        rates = np.maximum(most / total, 0.1 * most / len(counts) / np.maximum(counts, 1))
        drawn = np.random.default_rng(0).random(total) < rates[codes]
        drawn &= rows.all_weights > 0
        shares = None
        if rows.units is not None:
            successes = np.bincount(rows.units, rows.all_weights * codes)
            trials = np.bincount(rows.units, rows.all_weights)
            shares = successes[rows.units[drawn]] / trials[rows.units[drawn]]
        rows = rows if drawn.all() else rows.take(np.flatnonzero(drawn))
        encoded, target = schema.read(rows.table, rows.roles.values())[0], rows.target
        name = rows.name_of("target")
        return cls(schema, encoded, target.codes, target.levels, name, total, shares)

    def name(self, column: int) -> str:
        return self.schema.inputs.names[self.schema.numeric[column]]

    def values(self, column: int) -> Floats:
        """One numeric column, with NaN for its blanks."""
        values = self.encoded.column(column)
        if column in self.encoded.gaps:
            values[self.encoded.gaps[column]] = np.nan
        return values

    def columns(self, wanted: Any, interest: Floats) -> list[int]:
        """The numeric columns that were asked for, or else the two of most `interest`."""
        numeric, inputs = self.schema.numeric.tolist(), self.schema.inputs
        if not len(numeric):
            raise InputError("This picture needs a numeric column, and there is none.")
        if wanted is None:
            best = np.argsort(-interest, kind="stable")[:20].tolist()
            best.sort(key=lambda column: len(np.unique(self.values(column))) <= 2)  # flags last
            return sorted(best[:2])
        names = [wanted] if isinstance(wanted, str | int) else list(wanted)
        found = [self.schema.find(name, "columns") for name in names]
        if len(found) not in (1, 2) or len(set(found) & set(numeric)) != len(found):
            raise InputError(
                f"columns must name one or two different numeric inputs, not {listing(names)}. "
                f"There are {listing(inputs.names[at] for at in numeric)}."
            )
        return [numeric.index(position) for position in found]

    def span(self, column: int) -> tuple[float, float]:
        values = self.values(column)
        if not np.isfinite(values).any():
            raise InputError(f"{self.name(column)!r} has no values to draw.")
        low, high = np.nanmin(values), np.nanmax(values)
        margin = 0.06 * (high - low) or 0.1 * abs(low) or 1.0
        return low - margin, high + margin

    def _jitter(self, column: int) -> float:
        """How far to scatter the points of a column of few values, which would hide each other."""
        distinct = np.unique(self.values(column))
        distinct = distinct[np.isfinite(distinct)]
        crowded = 1 < len(distinct) <= min(20, len(self.codes) / 4)
        return min(0.3 * np.diff(distinct).min(), 0.04 * np.ptp(distinct)) if crowded else 0.0

    def drawn(self, column: int) -> Floats:
        noise = np.random.default_rng(column).uniform(-1, 1, len(self.codes))
        return self.values(column) + self._jitter(column) * noise

    def remarks(self, columns: Sequence[int]) -> str:
        shown = len(self.codes)
        sampled = f"{shown:,} of {self.total:,} rows are drawn." if shown < self.total else ""
        jittered = any(map(self._jitter, columns))
        return f"{sampled} Equal values are jittered.".strip() if jittered else sampled

    @property
    def size(self) -> tuple[float, float]:
        """That of a picture with a legend of the classes."""
        longest = max(len(style.label(name, 24)) for name in self.classes)
        columns = style.legend_columns(min(len(self.classes), _LONGEST_LEGEND))
        return 5.2 + columns * (0.45 + 0.07 * longest), 4.9


def scatter(ax: Axes, points: Points, x: Floats, y: Floats) -> None:
    colours, count = palette.colours(len(points.classes)), len(x)
    # The rarest class goes on top.
    for code in np.argsort(-np.bincount(points.codes, minlength=len(colours)), kind="stable"):
        own = points.codes == code
        ax.scatter(
            x[own],
            y[own],
            s=float(np.clip(10_000 / count, 7, 26)),
            color=colours[code],
            marker=palette.marker(int(code)),
            edgecolors=[0.55 * np.array(to_rgb(colours[code]))],
            linewidths=0.5 if count < 1_000 else 0.2,
            alpha=1.0 if count < 1_000 else 0.85,
            rasterized=count > 600,
            zorder=3,
        )


def class_legend(ax: Axes, points: Points) -> None:
    shown = points.classes[:_LONGEST_LEGEND]
    handles = [
        Line2D([], [], color=colour, marker=palette.marker(int(code)), linestyle="")
        for code, colour in enumerate(palette.colours(len(shown)))
    ]
    heading = style.label(points.target or "class", 16)
    if len(shown) < len(points.classes):
        heading += f" (first {len(shown)})"
    style.legend(ax, handles, [style.label(name, 24) for name in shown], heading)


def name_axes(ax: Axes, points: Points, columns: Sequence[int]) -> None:
    fields = points.schema.fields
    for axis, column in zip((ax.xaxis, ax.yaxis), columns, strict=False):
        axis.set_label_text(style.label(points.name(column), 48))
        ax.set(**{"xlim" if axis is ax.xaxis else "ylim": points.span(column)})
        if fields and fields[points.schema.numeric[column]].kind == "date":
            axis.axis_date()
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]


def by_class(points: Points, wanted: Any, ax: Any) -> Axes:
    """Without `wanted`, the two columns whose means differ most between the classes."""
    numbers, members = points.encoded.numbers, points.codes == np.unique(points.codes)[:, None]
    numbers = numbers.astype(np.float64)
    if isinstance(numbers, np.ndarray):
        numbers -= numbers.mean(axis=0)
    between = (np.square(members @ numbers) / members.sum(axis=1)[:, None]).sum(axis=0)
    columns = points.columns(wanted, between / ((numbers * numbers).sum(axis=0) + 1e-300))
    frame, x = style.axes(ax, points.size), points.drawn(columns[0])
    if len(columns) == 2:
        scatter(frame, points, x, points.drawn(columns[1]))
    else:
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(x))
        scatter(frame, points, x, points.codes + jitter)
        frame.set_yticks(range(len(points.classes)), [style.label(one) for one in points.classes])
    name_axes(frame, points, columns)
    class_legend(frame, points)
    style.title(frame, "The data by class", points.remarks(columns))
    return frame
