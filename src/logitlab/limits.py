"""What logitlab refuses for its size, in one place."""

import functools
import os
import re
import sys
from pathlib import Path

from logitlab.errors import InputError

MAX_CLASSES = 2_000
MAX_COLUMNS = 100_000_000
MAX_DEGREE = 30
MAX_FOLDS = 100
MAX_LEVELS = 20_000_000  # of one category
MAX_LINE = 100_000_000  # bytes, in a file that is read in chunks
MAX_BASIS = 100  # columns of one spline or poly
MAX_PRODUCTS = 200_000  # of terms, that multiplying out a formula may take
MAX_EXPORT = 1_000_000  # coefficients, levels and knots aside
MAX_GROUPS = 1_000  # that scores are broken down by
MAX_SETTINGS = 10_000  # combinations of the values in `at`
MAX_BOOTSTRAP = 100_000
MAX_INFERENCE = 3_000  # coefficients
MAX_PROFILE = 50_000_000_000  # rows times coefficients cubed, of a profile that was not asked for
MAX_ONE_SIDED = 200_000_000  # the same for a separation: its terms x rows x coefficients squared
PAIR_BYTES = 5_000_000  # for each class: the most that a pair's basis and curvature take
MAX_PATH = 10_000
MAX_STEPS = 10_000_000
MAX_BFGS_COEFFICIENTS = 3_000  # SciPy multiplies square matrices of this size at each step


@functools.cache
def _fixed_limits() -> list[int]:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for name in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        if os.access(name, os.R_OK) and (text := Path(name).read_text().strip()).isdecimal():
            limits.append(int(text))
    return limits


def memory() -> float:
    """Bytes that this process may use: the machine's, or its container's or own limit if lower."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [*_fixed_limits(), resource.getrlimit(resource.RLIMIT_AS)[0]]
    return min(limit for limit in limits if limit > 0)


def fits_in_memory(size: float) -> bool:
    """Half of the memory is left for the input and the rest of the work."""
    return size < 1e8 or size < memory() / 2


def require_memory(size: float, what: str, advice: str) -> None:
    if not fits_in_memory(size):
        raise InputError(
            f"{what} would take {size / 1e9:,.1f} GB, more than half of the "
            f"{memory() / 1e9:,.1f} GB of memory here. {advice}"
        )


def require_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"The data has {count:,} columns; the limit is {MAX_COLUMNS:,}.")
    require_memory(200.0 * count, f"A model of {count:,} columns", "Use fewer columns.")


def budget(given: object) -> float:
    """The bytes that a job may hold. `given` is None, a number, or text such as "500MB"."""
    if given is None:
        return min(memory(), 1e13) / 2
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)(i?)b?\s*", str(given).lower())
    power = found and " kmgt".index(found[2] or " ")
    size = found and float(found[1]) * (1024 if found[3] else 1000) ** (power or 0)
    if not size or size < 1e5:
        raise InputError(f"memory must be a size of 100kB or more, such as '2GB', not {given!r}.")
    return size


def chunk_size(budget: float) -> int:
    """Each thread holds a chunk and a few copies of it."""
    return int(min(32e6, budget / (12 + 4 * (os.cpu_count() or 1))))
