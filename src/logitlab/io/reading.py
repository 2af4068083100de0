"""Anything that a user may pass as data, as a `Table`."""

import os
from collections import Counter
from typing import Any

from logitlab.errors import InputError, listing
from logitlab.io import memory
from logitlab.io.file import Hints, as_file, is_dask, require_memory
from logitlab.table.joining import concatenated
from logitlab.table.table import Table


def as_table(data: Any, hints: Hints) -> Table:
    if isinstance(data, Table):
        return data
    if file := as_file(data):
        from logitlab.io import chunks, contents  # Data in memory never loads the readers.

        if chunks.paths(file) == [os.fspath(file.path)]:
            table = contents.named(contents.table_of(file, hints), file)
        else:
            require_memory(chunks.memory_needed(file) / 2, file)
            table = concatenated(list(chunks.tables(file, hints, 2**30)), os.fspath(file.path))
    elif is_dask(data):
        raise InputError("This needs its rows in memory. Compute a sample of the Dask collection.")
    else:
        table = memory.read(data)
    if table.has_header and len(set(table.names)) < len(table.names):
        repeated = [name for name, count in Counter(table.names).items() if count > 1]
        raise InputError(f"{table.place()} has more than one column named {listing(repeated)}.")
    return table
