"""Runs the general image decoders, which are C code, in another process. A file can then crash or hang only that."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from plankwatch.errors import PlankwatchError, RefusedImageError, UnusableImageError
from plankwatch.read.decode import Decoded, decode, decode_plainly

TIME_LIMIT_S = 5.0
_START_S = 120.0


class Decoder:
    """For one thread. The process starts with the first file that is not in Autodeck's own layout."""

    def __init__(self) -> None:
        self._worker: tuple[subprocess.Popen[bytes], Connection] | None = None

    def decode(self, data: bytes) -> Decoded:
        if decoded := decode_plainly(data):
            return decoded
        for _ in range(2):  # Something other than the file may have killed the first process.
            connection = self._connection()
            cause = "crashes the image decoder"
            with suppress(EOFError, OSError):
                connection.send_bytes(data)
                if connection.poll(TIME_LIMIT_S):
                    outcome: Decoded | UnusableImageError = connection.recv()
                    if isinstance(outcome, UnusableImageError):
                        raise outcome
                    return outcome
                cause = f"takes over {TIME_LIMIT_S:g} s to decode"
            self.close()
        raise RefusedImageError(cause)

    def close(self) -> None:
        if self._worker:
            (process, connection), self._worker = self._worker, None
            connection.close()
            process.kill()
            process.wait()

    def _connection(self) -> Connection:
        if not self._worker:
            ours, theirs = Pipe()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # libtiff complains there about every damaged file.
                    env=os.environ | {"OMP_NUM_THREADS": "1"},
                    start_new_session=True,  # Ctrl-C is for the daemon.
                )
            self._worker = process, ours
            with suppress(EOFError):
                if ours.poll(_START_S) and ours.recv():
                    return ours
            raise PlankwatchError(f"The image decoder does not start. To see why: {sys.executable} -m {__name__}")
        return self._worker[1]


def _serve(connection: Connection) -> None:
    with suppress(EOFError):
        connection.send(True)
        while True:
            data = connection.recv_bytes()
            signal.alarm(round(2 * TIME_LIMIT_S))  # ends a hung process whose daemon has been killed
            try:
                outcome: Decoded | UnusableImageError = decode(data)
            except UnusableImageError as error:
                outcome = error
            signal.alarm(0)
            connection.send(outcome)


if __name__ == "__main__":
    _serve(Connection(sys.stdin.fileno()))
