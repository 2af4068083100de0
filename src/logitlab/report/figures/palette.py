"""A colour and a marker for each class, which colour-blind readers can tell apart."""

import functools
import itertools

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from logitlab.arrays import Floats

_OKABE_ITO = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
BLUE, RED = _OKABE_ITO[0], _OKABE_ITO[-1]
GREY, DIVERGING = "#767676", "RdBu_r"
_MARKERS = "o^sDvPX<>*p"
_MOST_COLOURS = 60  # with the markers, 660 classes still differ
# Linear RGB as seen with full vision, protanopia and deuteranopia (Machado and others, 2009).
_SIGHTS = np.array(
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.048], [-0.012, 0.043, 0.969]],
    ]
)


def colours(count: int) -> list[str]:
    known = _OKABE_ITO if count <= len(_OKABE_ITO) else _extended()
    return list(itertools.islice(itertools.cycle(known), count))


def marker(code: int) -> str:
    return _MARKERS[code % len(_MARKERS)]


@functools.cache
def _extended() -> list[str]:
    """Each further colour is farthest from the earlier ones, for the reader who sees it worst."""
    pool = np.array(list(itertools.product(np.linspace(0, 0.93, 9), repeat=3)))
    lightness = _appearance(pool)[0, :, 0]
    pool = np.vstack([list(map(to_rgb, _OKABE_ITO)), pool[(lightness > 30) & (lightness < 85)]])
    seen, nearest, chosen = _appearance(pool), np.full(len(pool), np.inf), []
    for count in range(_MOST_COLOURS):
        chosen.append(count if count < len(_OKABE_ITO) else int(nearest.argmax()))
        distance = np.linalg.norm(seen - seen[:, chosen[-1:]], axis=2).min(axis=0)
        nearest = np.minimum(nearest, distance)
    return [to_hex(pool[at]) for at in chosen]


def _appearance(rgb: Floats) -> Floats:
    """About CIELAB, for each kind of sight."""
    linear = np.clip(rgb**2.2 @ _SIGHTS.transpose(0, 2, 1), 0, 1)
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.moveaxis(np.cbrt(linear @ to_xyz.T), 2, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=2)
