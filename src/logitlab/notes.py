"""What a fit records of its decisions and doubts, for the summary and the report."""

from typing import Literal, NamedTuple


class Note(NamedTuple):
    """Code tells notes apart by their topic, and never by their text."""

    topic: Literal["data", "rows", "columns", "choice", "caution"]
    text: str

    def __str__(self) -> str:
        return f"Caution: {self.text}" if self.topic == "caution" else self.text
