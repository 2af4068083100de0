"""One effect on one frame. The rows are grey bars at its foot, or at its side for levels."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from logitlab.arrays import Floats, Indices
from logitlab.errors import counted
from logitlab.report.effect import Effect, Ticks
from logitlab.report.figures import palette, style
from logitlab.table.dates import CALENDAR

_MOST_LEVELS, _MOST_TICKS = 16, 12
_BARS, _BAR_SHARE, _BAR_COLOUR = 30, 0.2, "#d4d4d4"
_LEAST_REACH = 0.5  # of log-odds on each side, so that a small effect looks small
# A curve is on a log scale if four fifths of its rows lie in this share of its range, and its
# values span this factor.
_SKEWED, _LEAST_FACTOR = 0.15, 30
_JAGGED = 6.0  # A curve that rises and falls by so many times its range is drawn as dots.
_ZERO: dict[str, Any] = {"color": palette.GREY, "linewidth": 0.6, "linestyle": ":"}


def draw(frame: Axes, found: Effect, classes: Indices) -> None:
    if len(found.scales) == 2:
        _heat_map(frame, found)
        return
    ticks, panel = found.ticks(0), _Panel(frame, found, classes)
    if ticks.kind == "levels":
        panel.levels(ticks)
        return
    bars = frame.inset_axes((0, 0, 1, _BAR_SHARE), sharex=frame, zorder=0)
    bars.set_axis_off()
    is_curve = ticks.kind in ("number", "date") and len(ticks.values) > 2
    (panel.curve if is_curve else panel.positions)(bars, ticks)
    frame.set_ylim(panel.limits(np.arange(len(ticks.labels))))
    panel.mark(frame.yaxis, frame.axhline)


class _Panel(NamedTuple):
    frame: Axes
    found: Effect
    classes: Indices

    @property
    def _coloured(self) -> list[tuple[int, str]]:
        return list(zip(self.classes.tolist(), palette.colours(len(self.classes)), strict=True))

    def mark(self, axis: Any, draw_line: Any) -> None:
        """Name the effect's axis, and draw the line of the average row."""
        risk = self.found.risk
        axis.set_label_text(self.found.unit, size="small")
        if risk is None or len(risk) == 1:
            draw_line(0 if risk is None else risk[0], **_ZERO)
        if risk is not None:  # The room for the bars is below zero.
            top = min(1.0, axis.get_view_interval()[1])
            axis.set_ticks([one for one in MaxNLocator(5).tick_values(0, top) if one <= top])

    def limits(self, points: Indices) -> tuple[float, float]:
        """Room for the effect, for some of its band, and at the low end for the bars."""
        middle, lower, upper = (
            one[np.ix_(self.classes, points)]
            for one in (self.found.heights, self.found.lower, self.found.upper)
        )
        low = float(middle.min(initial=-_LEAST_REACH))
        high = float(middle.max(initial=_LEAST_REACH))
        room = 0.3 * (high - low)
        if self.found.risk is not None:
            low, high, room = 0.0, float(middle.max()), 1.0
        low = max(float(np.nanmin(lower, initial=low)), low - room)
        high = min(float(np.nanmax(upper, initial=high)), high + room)
        return low - (1.5 * _BAR_SHARE) * (high - low), high + 0.05 * (high - low)

    def _dots(
        self, points: Any, places: Any, gap: float, upright: bool = True, size: float = 4.0
    ) -> None:
        """Some points with their intervals. The classes stand side by side within `gap`."""
        count, found = len(self.classes), self.found
        for number, (code, colour) in enumerate(self._coloured):
            shifted = places + (number - (count - 1) / 2) * gap / count
            ends = found.lower[code, points], found.upper[code, points]
            lines = self.frame.vlines if upright else self.frame.hlines
            lines(shifted, *ends, color=colour, linewidth=0.3 * size, alpha=min(1, size / 5))
            pair = (shifted, found.heights[code, points])[:: 1 if upright else -1]
            self.frame.plot(*pair, "o", color=colour, ms=size if count < 3 else 0.7 * size)

    def levels(self, ticks: Ticks) -> None:
        frame, rows, heights = self.frame, self.found.outline.rows, self.found.heights
        shown = _commonest(np.where(ticks.is_rare, -1, rows))
        if len(heights) == 1:
            shown = shown[np.argsort(-heights[0, shown], kind="stable")]
        names, sizes = [style.label(ticks.labels[at], 22) for at in shown], rows[shown]
        self._dots(shown, np.arange(len(shown)), 0.7, upright=False)
        if len(others := np.setdiff1d(np.arange(len(rows)), shown)):
            some = others[:: 1 + len(others) // 500]
            for code, colour in self._coloured:
                frame.plot(
                    heights[code, some],
                    np.full(len(some), len(shown)),
                    "|",
                    color=colour,
                    alpha=0.4,
                )
            names, sizes = (
                [*names, f"({counted(len(others), 'other')})"],
                np.append(sizes, rows[others].sum()),
            )
        bars = frame.inset_axes((0, 0, _BAR_SHARE, 1), sharey=frame, zorder=0)
        bars.set_axis_off()
        bars.barh(range(len(sizes)), sizes, 0.6, color=_BAR_COLOUR)
        frame.set_yticks(
            range(len(names)), names, fontsize="small" if len(names) < 12 else "x-small"
        )
        frame.tick_params(axis="y", length=0)
        spare = max(0.6, (5 - len(names)) / 2)
        frame.set(xlim=self.limits(np.arange(len(rows))), ylim=(len(names) - 1 + spare, -spare))
        frame.locator_params(axis="x", nbins=5)  # More labels than this would touch in a panel.
        self.mark(frame.xaxis, frame.axvline)

    def positions(self, bars: Axes, ticks: Ticks) -> None:
        """Steps, flags and the parts of a date."""
        places, own = np.arange(len(ticks.labels)), slice(0, len(ticks.values))
        bars.bar(places, self.found.outline.rows, 0.7, color=_BAR_COLOUR)
        self._dots(slice(None), places, 0.6)
        how = "steps-mid" if ticks.kind == "steps" else "default"
        for code, colour in self._coloured if len(ticks.values) > 2 else ():
            self.frame.plot(
                places[own],
                self.found.heights[code, own],
                color=colour,
                linewidth=0.8,
                drawstyle=how,
            )
        _name_points(self.frame.xaxis, ticks.labels, _MOST_TICKS)
        self.frame.set_xlim(-0.7, len(places) - 0.3)

    def curve(self, bars: Axes, ticks: Ticks) -> None:
        frame, found, own = self.frame, self.found, slice(0, len(ticks.values))
        may_bend = ticks.kind == "number" and found.scales[0] is not None
        places = _number_axis(frame, ticks, found.outline.rows[own], may_bend)
        width, heights = float(np.ptp(places)), found.heights[self.classes, own]
        margin = max(0.03 * width, _histogram(bars, places, found.outline.rows[own]))
        if (
            np.abs(np.diff(heights)).sum() > _JAGGED * np.ptp(heights, axis=1).sum() + 1e-9
            and ticks.kind == "number"
        ):
            self._dots(own, places, 0.0, size=2.2)
        else:
            for code, colour in self._coloured:
                band = found.lower[code, own], found.upper[code, own]
                frame.fill_between(places, *band, color=colour, alpha=0.18, linewidth=0)
                frame.plot(places, found.heights[code, own], color=colour, linewidth=1.5)
        # Blanks and codes stand to the right of the values.
        levels = [style.label(name, 10) for name in ticks.labels[own.stop :]]
        beside = places[-1] + margin + 0.1 * width * np.arange(1, len(levels) + 1)
        if levels:
            frame.set_xticks(beside, levels, minor=True, fontsize="x-small", **style.SLANTED)
            bars.bar(beside, found.outline.rows[own.stop :], width / _BARS, color=_BAR_COLOUR)
            self._dots(slice(own.stop, None), beside, 0.07 * width)
        frame.set_xlim(places[0] - margin, beside.max(initial=places[-1]) + margin)


def _commonest(sizes: Floats) -> Indices:
    """A size below zero is never chosen."""
    chosen = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    return np.sort(chosen[sizes[chosen] >= 0])


def _by_calendar(ticks: Ticks, levels: Indices) -> Indices:
    """Levels that name months or weekdays go in the calendar's order, and not the alphabet's."""
    starts = [ticks.labels[at][:3].title() for at in levels]
    for names in (CALENDAR["month"], CALENDAR["weekday"]):
        if set(starts) <= set(names):
            return levels[np.argsort([names.index(one) for one in starts])]
    return levels


def _number_axis(frame: Axes, ticks: Ticks, rows: Floats, may_be_logarithmic: bool) -> Floats:
    """Mark the axis, and return where the values lie on it."""
    values = ticks.values
    if ticks.kind == "date":
        frame.xaxis_date()
        locator = frame.xaxis.get_major_locator()
        frame.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return values
    inner = values[np.cumsum(rows).searchsorted(rows.sum() * np.array([0.1, 0.9]))]
    sizes = np.abs(values[values != 0])
    unit = 10 ** np.floor(np.log10(np.quantile(sizes, 0.2)))
    is_skewed = np.ptp(inner) < _SKEWED * np.ptp(values) and sizes.max() > _LEAST_FACTOR * unit
    if is_skewed and may_be_logarithmic:
        powers = unit * 10.0 ** np.arange(0, 40, 1 + int(np.log10(sizes.max() / unit) // 5))
        marks, places = np.concatenate([-powers, [0], powers]), np.arcsinh(values / unit)
        frame.set_xlabel("on a logarithmic scale", size="x-small", color="#444")
    else:
        locator = MaxNLocator(5, integer=not (values % 1).any(), steps=[1, 2, 5, 10])
        marks, places = np.array(locator.tick_values(values[0], values[-1])), values
    slack = 0.03 * np.ptp(values) * (places is values)
    marks = marks[(marks >= values[0] - slack) & (marks <= values[-1] + slack)]
    frame.set_xticks(
        marks if places is values else np.arcsinh(marks / unit), list(map(_short, marks))
    )
    return places


def _histogram(bars: Axes, places: Floats, rows: Floats) -> float:
    """Draw it, and return how far it reaches beyond the end points."""
    each, closest = np.ptp(places) / _BARS, float(np.diff(places).min())
    if len(places) <= _BARS and closest > each / 2:
        bars.bar(places, rows, 0.7 * closest, color=_BAR_COLOUR)
        return closest / 2
    # Each point's rows are spread over its neighbourhood, but no wider than two bars.
    edges, middles = np.linspace(places[0], places[-1], _BARS + 1), (places[1:] + places[:-1]) / 2
    starts = np.maximum(np.append(places[0], middles), places - each)
    stops = np.minimum(np.append(middles, places[-1]), places + each)
    passed = ((edges[:, None] - starts) / (stops - starts + 1e-300)).clip(0, 1) @ rows
    bars.stairs(np.diff(passed), edges, fill=True, color=_BAR_COLOUR)
    return 0.0


def _short(value: float, digits: int = 8) -> str:
    for least, size, suffix in ((1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if least <= abs(value) < 1e12:
            return f"{value / size:.{digits}g}{suffix}"
    return f"{value + 0.0:.{digits}g}"


def _name_points(axis: Any, labels: list[str], most: int) -> None:
    shown = range(0, len(labels), -(-len(labels) // most))
    names = [style.label(labels[at], 18) for at in shown]
    slant = style.SLANTED if axis.axis_name == "x" and sum(map(len, names)) > 30 else {}
    axis.set_ticks(shown, names, fontsize="x-small", **slant)


def _heat_map(frame: Axes, found: Effect) -> None:
    """Its cells are of one size, whatever the distances between the knots."""
    code = int((np.square(found.heights) @ found.outline.rows).argmax())
    shape, ticks = [grid.size for grid in found.outline.grids], [found.ticks(0), found.ticks(1)]
    rows = found.outline.rows.reshape(shape)
    kept = [
        _by_calendar(own, _commonest(np.where(own.is_rare, -1, rows.sum(axis=1 - place))))
        if own.kind == "levels"
        else np.arange(shape[place])
        for place, own in enumerate(ticks)
    ]
    cells = np.where(rows > 0, found.heights[code].reshape(shape), np.nan)[np.ix_(*kept)]
    if cells.size:
        # Names are easier to read down the side.
        named = [len(at) * (own.kind == "levels") for own, at in zip(ticks, kept, strict=True)]
        down, limit = int(named[0] <= named[1]), np.nanmax(np.abs(cells), initial=1e-3)
        shades, least = (palette.DIVERGING, -limit) if found.risk is None else ("Blues", 0.0)
        how: dict[str, Any] = {"vmin": least, "vmax": limit, "aspect": "auto", "origin": "lower"}
        image = frame.imshow(cells.T if down else cells, shades, **how)
        for axis, place in ((frame.xaxis, 1 - down), (frame.yaxis, down)):
            labels = [_brief(ticks[place], at) for at in kept[place]]
            _name_points(axis, labels, len(labels) if named[place] else _MOST_TICKS)
            axis.set_label_text(style.label(ticks[place].title, 30), size="small")
        whose = f" of {style.label(found.record.classes[code], 14)}" * (len(found.heights) > 1)
        style.colour_bar(frame, image, found.unit + whose)
    frame.tick_params(length=0)
    frame.spines[:].set_visible(False)


def _brief(ticks: Ticks, at: int) -> str:
    label = ticks.labels[at]
    if at >= len(ticks.values) or ticks.kind not in ("number", "date") or label.isalpha():
        return label
    return label[:10] if ticks.kind == "date" else _short(ticks.values[at], 4)
