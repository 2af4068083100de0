"""Every chunk of a text file is read as the first one was, whatever it looks like by itself."""

import pytest

from logitlab.errors import InputError
from logitlab.io import chunks
from logitlab.io.file import File, Hints


def read(tmp_path, lines, end="\n"):
    path = tmp_path / "rows.csv"
    path.write_bytes("".join(line + end for line in lines).encode())
    return list(chunks.tables(File(path, header=False), Hints(), 1))


@pytest.mark.parametrize(
    "later", ["1|2,u,yes", ",u,yes", "p,u,"], ids=["separator", "empty first", "empty last"]
)
def test_later_chunks_keep_the_columns(tmp_path, later):
    tables = read(tmp_path, ["p,u,yes"] * 5_000 + [later] * 5_000)
    assert len(tables) > 3
    assert {len(table.names) for table in tables} == {3}
    assert sum(table.rows for table in tables) == 10_000


def test_a_short_last_chunk_loses_its_empty_edge_too(tmp_path):
    tables = read(tmp_path, ["1,2,33,"] * (2_048 + 5))
    assert [(table.rows, len(table.names)) for table in tables] == [(2_048, 3), (5, 3)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_error_in_a_later_chunk_names_its_line(tmp_path, end):
    with pytest.raises(InputError, match="line 9001: it has 4 cells"):
        read(tmp_path, ["1,2,3"] * 9_000 + ["1,2,3,4"] + ["1,2,3"] * 100, end)
