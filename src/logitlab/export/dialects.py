"""How each database spells a program's steps. sqlglot does the quoting and most translation."""

import functools
import math
import re
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from logitlab.errors import InputError

# These are DuckDB's, with the operands $0, $1 and $2. Where NumPy would give NaN, they give NULL.
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "equal": "=", "not_equal": "<>"}
_SIGNS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_SIGNS |= {"logical_and": "AND", "logical_or": "OR"}
_QUOTIENT, _LOG = "(CAST($0 AS DOUBLE) / NULLIF($1, 0))", "LN(CASE WHEN $0 > 0 THEN $0 END)"
_SPACED = functools.reduce("REPLACE({}, CHR({}), ' ')".format, (9, 10, 13, 160), "$0")
_TEMPLATES = {name: f"($0 {sign} $1)" for name, sign in _SIGNS.items()} | {
    "divide": _QUOTIENT,
    "floor_divide": f"FLOOR({_QUOTIENT})",
    "remainder": f"($0 - $1 * FLOOR({_QUOTIENT}))",
    "power": "POWER($0, $1)",
    "negative": "(0 - $0)",
    "positive": "$0",
    "absolute": "ABS($0)",
    "log": _LOG,
    "log2": f"({_LOG} * {1 / math.log(2)!r}e0)",
    "log10": f"({_LOG} * {1 / math.log(10)!r}e0)",
    "log1p": "LN(CASE WHEN $0 > -1 THEN 1 + $0 END)",
    "sqrt": "SQRT(CASE WHEN $0 >= 0 THEN $0 END)",
    **{name: f"{name.upper()}($0)" for name in ("sin", "cos", "tanh", "floor", "ceil", "sign")},
    "exp": "CASE WHEN $0 < -300 THEN 0 ELSE EXP($0) END",  # PostgreSQL refuses to underflow.
    "minimum": "LEAST($0, $1)",
    "maximum": "GREATEST($0, $1)",
    "logical_not": "(NOT $0)",
    "isnan": "($0 IS NULL)",
    "where": "CASE WHEN $0 THEN $1 ELSE $2 END",
    "as_text": "CAST($0 AS TEXT)",
    "as_double": "CAST($0 AS DOUBLE)",
    "as_integer": "CAST($0 AS INTEGER)",
    "spaced": f"TRIM({_SPACED})",
    # Each space is followed by a mark, and a mark that another space follows goes with that space.
    "key": "LOWER(REPLACE(REPLACE(REPLACE($0, ' ', ' ' || CHR(1)), CHR(1) || ' ', ''), "
    "CHR(1), ''))",
}
_WITHOUT_NAN = "NULLIF(CAST($0 AS {0}), CAST('NaN' AS {0}))"
_HAS_ZONE = "$0 ~ '.*:[0-9.]+ ?([-+][0-9:]+|Z|UTC)$'"


class Dialect(NamedTuple):
    """The templates here are in the database's own words."""

    name: str  # sqlglot's
    number: str  # from a column to a double, with NULL for NaN
    seconds: str  # since 1970, from ISO text
    element: str  # of the list $0, at the position $1 from 0. Empty if there are no lists.
    is_text: str = ""  # whether a column holds text, where a file's "NA" would make it so
    fence: str = ""  # It stops the planner from copying a stage into each of its uses.
    most_columns: float = math.inf
    infinity: str = "'Infinity'"  # As an input, it makes a row's results NULL.

    def template(self, operation: str) -> str:
        return _translated(operation, self.name)

    def identifier(self, name: str) -> str:
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        return exp.Literal.string(_without_nul(text)).sql(self.name)


DIALECTS = {
    "duckdb": Dialect(
        "duckdb",
        _WITHOUT_NAN.format("DOUBLE"),
        f"(CASE WHEN {_HAS_ZONE} THEN EPOCH_US(CAST($0 AS TIMESTAMPTZ)) "
        "ELSE EPOCH_US(CAST($0 AS TIMESTAMP)) END / 1e6)",
        "[$0][$1 + 1]",
        "TYPEOF($0) = 'VARCHAR'",
    ),
    "postgres": Dialect(
        "postgres",
        _WITHOUT_NAN.format("DOUBLE PRECISION"),
        f"DATE_PART('epoch', CASE WHEN {_HAS_ZONE} THEN CAST($0 AS TIMESTAMPTZ) "
        "ELSE CAST($0 AS TIMESTAMP) AT TIME ZONE 'UTC' END)",
        "(ARRAY[$0])[$1 + 1]",
        "CAST(PG_TYPEOF($0) AS TEXT) IN ('text', 'character varying')",
        " OFFSET 0",
        1_664,
    ),
    "sqlite": Dialect(
        "sqlite",
        # It would read a word as 0.
        "CASE WHEN CAST($0 AS REAL) <> $0 THEN 9e999 ELSE CAST($0 AS REAL) END",
        "COALESCE(STRFTIME('%s', $0) + (STRFTIME('%f', $0) - STRFTIME('%S', $0)), 9e999)",
        "",
        "TYPEOF($0) = 'text'",
        " LIMIT -1 OFFSET 0",
        2_000,
        "9e999",
    ),
    "bigquery": Dialect(
        "bigquery",
        "IF(IS_NAN(CAST($0 AS FLOAT64)), NULL, CAST($0 AS FLOAT64))",
        "(UNIX_MICROS(CAST($0 AS TIMESTAMP)) / 1e6)",
        "[$0][OFFSET($1)]",
    ),
    "snowflake": Dialect(
        "snowflake",
        _WITHOUT_NAN.format("DOUBLE"),
        "(CAST(DATE_PART(EPOCH_MICROSECOND, CAST($0 AS TIMESTAMP_TZ)) AS DOUBLE) / 1e6)",
        "[$0][CAST($1 AS INT)]",
    ),
    "spark": Dialect(
        "spark",
        _WITHOUT_NAN.format("DOUBLE"),
        "(UNIX_MICROS(CAST($0 AS TIMESTAMP)) / 1e6)",
        "ARRAY($0)[CAST($1 AS INT)]",
    ),
}
_OTHER_NAMES = {"postgresql": "postgres", "databricks": "spark"}


def named(name: str) -> Dialect:
    key = str(name).lower()
    if (found := DIALECTS.get(_OTHER_NAMES.get(key, key))) is None:
        raise InputError(f"dialect must be one of {', '.join(DIALECTS)}, not {name!r}.")
    return found


@functools.cache
def _translated(operation: str, dialect: str) -> str:
    with_columns = re.sub(r"\$(\d)", r"operand\1", _TEMPLATES[operation])
    (text,) = sqlglot.transpile(with_columns, read="duckdb", write=dialect)
    return re.sub(r"operand(\d)", r"$\1", text)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold {text!r}, which has a NUL character.")
    return text
