"""How long work reports on itself."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Say = Callable[[str], None]
_Item = TypeVar("_Item")


def tracked(items: Sequence[_Item], description: str) -> Iterable[_Item]:
    """`items`, with a passing progress bar where standard error is a terminal."""
    console = Console(stderr=True)
    return track(items, description, console=console, transient=True) if console.is_terminal else items
