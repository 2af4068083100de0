"""Time logitlab beside its fastest peer, and print a Markdown table."""

import argparse
import functools
import math

from benchmarks.method import duration, measure
from benchmarks.rows import ROWS, named

HEADING = """\
| Row | logitlab | Fastest peer | Its time | Ratio | Target | Passes | Peak MB | Peer's MB | First call | Excess |
|---|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|"""  # noqa: E501


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=3, help="interleaved runs of each side")
    parser.add_argument("--limit", type=float, default=900, help="seconds for one run of a peer")
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME[@TOLERANCE]", help="try only these"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    print(HEADING, flush=True)
    for name in arguments.rows or ROWS:
        make = functools.partial(named, name)
        found = measure(name, make, arguments.runs, arguments.limit, arguments.peer)
        ours, theirs = found.ours, found.theirs
        digits = 10 if found.ratio >= 1 else 100
        cells = [
            f"`{name}`",
            duration(ours.seconds),
            found.peer,
            duration(theirs.seconds),
            f"**{math.floor(found.ratio * digits) / digits}x**",
            f"{ROWS[name].target:g}x",
            f"{ours.passes:g}" if ours.passes else "",
            *(f"{side.megabytes:.0f}" if side.megabytes >= 0.5 else "" for side in (ours, theirs)),
            duration(found.first_call),
            f"{found.excess:.0e}" if found.excess else "0",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
