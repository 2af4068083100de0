"""Messages about a fit's decisions and doubts. Code selects them by topic, never by text."""

from typing import Literal, NamedTuple


class Note(NamedTuple):
    """One message from a fit. Its topic is "data" if it is about how a file was read."""

    topic: Literal["data", "rows", "columns", "choice", "caution"]
    text: str

    def __str__(self) -> str:
        return f"Caution: {self.text}" if self.topic == "caution" else self.text
