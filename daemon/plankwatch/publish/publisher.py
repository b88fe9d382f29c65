"""The ZeroMQ socket."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

import zmq

from plankwatch.alarms import Alarms
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_ENDPOINT, SILENT_PEER_S
from plankwatch.pace import Pace
from plankwatch.publish.messages import Message, encode


class Publisher:
    """Sending never blocks: a subscriber that has stalled misses messages. Any thread may call it."""

    def __init__(self, alarms: Alarms) -> None:
        self.endpoint = "off"
        self._alarms = alarms
        self._awaited: str | None = None  # an endpoint that is not to be had yet
        self._retries = Pace(1, 1)
        self._is_bound = False
        self._lock = threading.Lock()
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.setsockopt(zmq.XPUB_VERBOSE, 1)  # Report every subscriber, not only a topic's first.
        self._socket.setsockopt(zmq.LINGER, 500)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 1024)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE, 1)
        self._socket.setsockopt(zmq.TCP_KEEPALIVE_IDLE, SILENT_PEER_S)

    def bind(self, endpoint: str, *, patient: bool) -> None:
        """If `patient`, a port that is in use or an address that is not up yet is an alarm, and is tried again."""
        self.endpoint, self._awaited, problem = endpoint, None, None
        try:
            with self._lock:
                self._socket.bind(endpoint)
                self.endpoint, self._is_bound = self._socket.getsockopt_string(zmq.LAST_ENDPOINT), True
        except zmq.ZMQError as error:
            advice = (
                "Is another Plankwatch running? Choose another port with --publish"
                if error.errno == zmq.EADDRINUSE
                else f"Give --publish an address of this computer, like {DEFAULT_ENDPOINT}"
            )
            problem = f"Cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}. {advice}, or `off`."
            if not patient or error.errno not in (zmq.EADDRINUSE, zmq.EADDRNOTAVAIL):
                raise PlankwatchError(problem) from error
            self._awaited = endpoint
        self._alarms.set("publish", problem)

    def bind_private(self, endpoint: str) -> None:
        """A socket file, which its folder guards. Some file systems cannot hold one, and that must stop nothing."""
        with suppress(zmq.ZMQError, OSError), self._lock:
            self._socket.bind(endpoint)
            self._is_bound = True
            os.chmod(endpoint.removeprefix("ipc://"), 0o666)

    def send(self, compose: Callable[[], Iterable[Message]]) -> None:
        """The messages are composed under the lock, so an older state never follows a newer one."""
        with self._lock:
            for message in compose() if self._is_bound else ():
                self._socket.send(encode(message))

    def new_subscriptions(self) -> set[bytes]:
        """The topics, or beginnings of topics, that have been asked for since the last call."""
        if awaited := self._awaited:
            self._retries.run_if_due(lambda: self.bind(awaited, patient=True))
        notes = []
        with self._lock:
            while self._socket.poll(0):
                notes.append(self._socket.recv())
        return {note[1:] for note in notes if note.startswith(b"\x01")}

    def close(self) -> None:
        with self._lock:
            self._is_bound = False
            self._context.destroy()
