"""The ZeroMQ socket."""

import threading
from collections.abc import Callable, Iterable

import zmq

from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_ENDPOINT
from plankwatch.publish.messages import Message, encode


class Publisher:
    """Sending never blocks: a subscriber that has stalled misses messages. Any thread may call it."""

    def __init__(self, endpoint: str) -> None:
        self._lock = threading.Lock()
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.XPUB)
        self._socket.setsockopt(zmq.XPUB_VERBOSE, 1)  # Report every subscriber, not only a topic's first.
        self._socket.setsockopt(zmq.LINGER, 500)
        self._socket.setsockopt(zmq.MAXMSGSIZE, 1024)
        try:
            self._socket.bind(endpoint)
        except zmq.ZMQError as error:
            self.close()
            advice = (
                "Is another Plankwatch running? Choose another port with --publish"
                if error.errno == zmq.EADDRINUSE
                else f"Give --publish an address of this computer, like {DEFAULT_ENDPOINT}"
            )
            raise PlankwatchError(
                f"Cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}. {advice}, or `off`."
            ) from error
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def send(self, compose: Callable[[], Iterable[Message]]) -> None:
        """The messages are composed under the lock, so an older state never follows a newer one."""
        with self._lock:
            for message in compose():
                self._socket.send(encode(message))

    def has_new_subscriber(self) -> bool:
        joined = False
        with self._lock:
            while self._socket.poll(0):
                joined |= self._socket.recv().startswith(b"\x01")
        return joined

    def close(self) -> None:
        with self._lock:
            self._context.destroy()
