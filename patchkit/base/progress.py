"""How slow work says what it is doing, without knowing about terminals."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []


def step(message: str) -> None:
    for listener in listeners:
        listener(message)
