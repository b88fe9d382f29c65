"""A subscriber for the terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import zmq
from rich.console import Console
from rich.live import Live

from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_ENDPOINT
from plankwatch.publish.board import Board
from plankwatch.publish.messages import StatusMessage, decode
from plankwatch.store.state import status_endpoint

_REDRAW_S = 0.25
_LINE_EVERY_S = 2.0
_ANSWER_S = 3.0


def frames(endpoint: str, done: Callable[[], bool], topic: str = "") -> Iterator[list[bytes]]:
    """What has arrived, four times a second, and once more after `done`. It reconnects by itself."""
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.setsockopt(zmq.LINGER, 0)
        socket.setsockopt(zmq.MAXMSGSIZE, 10_000_000)
        socket.setsockopt(zmq.HEARTBEAT_IVL, 2000)
        socket.setsockopt(zmq.HEARTBEAT_TIMEOUT, 6000)
        socket.subscribe(topic)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise PlankwatchError(f"{endpoint} is not an endpoint. Write it like {DEFAULT_ENDPOINT}.") from error
        last = False
        while not last:
            last = done()
            arrived, deadline = [], time.monotonic() + _REDRAW_S
            while (left_s := deadline - time.monotonic()) > 0 and socket.poll(round(left_s * 1000)):
                arrived.append(socket.recv())
            yield arrived


def ask_status(database: Path) -> StatusMessage | None:
    """Of the daemon that writes this database, whatever its ports are. None if there is no answer."""
    deadline = time.monotonic() + _ANSWER_S
    with suppress(FileNotFoundError), status_endpoint(database) as endpoint:
        for arrived in frames(endpoint, lambda: time.monotonic() >= deadline, "status"):
            for message in map(decode, reversed(arrived)):
                if isinstance(message, StatusMessage) and message.state == "running":
                    return message
    return None


def monitor(endpoint: str, done: Callable[[], bool]) -> None:
    """A live board on a terminal. Elsewhere, a line every two seconds and the board at the end."""
    console, board, line_due = Console(), Board(endpoint), time.monotonic() + 1
    with Live(console=console, auto_refresh=False, transient=True) as live:
        for arrived in frames(endpoint, done):
            try:
                for message in filter(None, map(decode, arrived)):
                    board.update(message)
            except ValueError as error:
                raise PlankwatchError(f"{endpoint} sends messages that this Plankwatch cannot read.") from error
            if console.is_terminal:
                live.update(board.render(console.height), refresh=True)
            elif time.monotonic() >= line_due:
                line_due = time.monotonic() + _LINE_EVERY_S
                console.print(board.summary(), soft_wrap=True)
    console.print(board.render(height=10_000))
