"""Messages about a fit's decisions and doubts. Code selects them by topic, never by text."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Remark(NamedTuple):
    """What a note says of one column, in a few words for a table. They are empty for its kind."""

    column: str
    words: str


class Note(NamedTuple):
    """One message from a fit. Its topic is "data" if it is about how a file was read."""

    topic: Literal["data", "rows", "columns", "choice", "caution"]
    text: str
    remarks: Sequence[Remark] = ()  # If it has any, they say all that the text does.

    def __str__(self) -> str:
        return f"Caution: {self.text}" if self.topic == "caution" else self.text
