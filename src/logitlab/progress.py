"""Long work says what it is doing here; the command line listens."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report(message: str) -> None:
    if listener := _listener.get():
        listener(message)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Call `listener` with a line of text whenever work inside this block moves on."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


class Clock:
    """Estimates the time left in one job, from the share of it that is done."""

    def __init__(self) -> None:
        self._started, self._listener = time.monotonic(), _listener.get()

    def _line(self, message: str, share: float) -> str:
        spent = time.monotonic() - self._started
        if spent < 1 or not 0.02 < share < 1:
            return message
        left = spent * (1 - share) / share
        return f"{message} (about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left)"

    def report(self, message: str, share: float) -> None:
        """It may be called from any thread."""
        if self._listener:
            self._listener(self._line(message, share))

    @contextmanager
    def stage(self, name: str, share: float) -> Iterator[None]:
        """Report `name`, and put it in front of what is reported inside."""
        if not (outer := self._listener):
            yield
            return
        outer(line := self._line(name, share))
        with listening(lambda message: outer(f"{line}: {message}")):
            yield
