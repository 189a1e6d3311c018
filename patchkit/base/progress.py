"""How slow work says what it is doing, without knowing about terminals."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

Advance = Callable[[], object]

listeners: list[Callable[[str], None]] = []
# Each shows one piece of counted work, given its message and its number of parts.
counters: list[Callable[[str, int], AbstractContextManager[Advance]]] = []


def step(message: str) -> None:
    for listener in listeners:
        listener(message)


@contextmanager
def counting(message: str, total: int) -> Iterator[Advance]:
    """Show work that has `total` parts. Call what this yields as each part is done."""
    with ExitStack() as shown:
        advances = [shown.enter_context(counter(message, total)) for counter in counters]
        yield lambda: [advance() for advance in advances]
