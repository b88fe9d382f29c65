"""Processes that read images. They use every core, which threads cannot, and a file can crash or hang only them."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from plankwatch.errors import PlankwatchError
from plankwatch.read import haul
from plankwatch.read.haul import Haul
from plankwatch.read.preprocess import Preprocessing

_PIPE_BYTES = 2**20
_GREETING = b"ready\n"
_Process = subprocess.Popen[bytes]
_File = TypeVar("_File")


class Readers:
    """Any number of threads may read at once. A process is added whenever all are busy, up to the `most`."""

    def __init__(self, how: Preprocessing, within: Path | None = None, most: int = 1, ready: int = 0) -> None:
        """`ready` processes start now, so that the first files need not wait for them."""
        self._how, self._within = how, within
        self._turns = threading.Semaphore(most)
        self._all: set[_Process] = set()
        self._greeted: set[_Process] = set()
        self._idle = [self._start() for _ in range(ready)]
        self._is_closed = False

    def read(
        self, files: Sequence[_File], path_of: Callable[[_File], str] = str
    ) -> Iterator[tuple[Sequence[_File], Haul]]:
        """Each haul with the files that its readings are of. They cover `files` unless it is closed meanwhile."""
        paths, most = [path_of(file) for file in files], len(files)
        while paths and not self._is_closed:
            with self._turns:
                if not (found := self._ask(self._take(), paths[:most])):
                    most = 1  # Which file has ended the process, if any, is not known.
                    found = None if self._is_closed else self._read_alone(paths[0])
            if found and not self._is_closed:
                count = len(found.readings)
                yield files[:count], found
                files, paths = files[count:], paths[count:]

    def close(self) -> None:
        """A thread that is reading returns."""
        self._is_closed = True
        for process in self._all.copy():
            process.kill()
        with suppress(IndexError):
            while True:
                self._end(self._idle.pop())

    def _take(self) -> _Process:
        try:
            return self._idle.pop()
        except IndexError:
            return self._start()

    def _read_alone(self, path: str) -> Haul:
        """In a new process, so that only the file can be to blame."""
        process = self._start()
        if not self._greet(process) and not self._is_closed:
            self._end(process)
            raise PlankwatchError(f"The image reader does not start. To see why: {sys.executable} -m {__name__}")
        started = time.monotonic()
        if found := self._ask(process, [path]):
            return found
        is_slow = time.monotonic() - started >= haul.TIME_LIMIT_S
        reason = f"takes over {haul.TIME_LIMIT_S:g} s to decode" if is_slow else "crashes the image decoder"
        return haul.read_files([], None, self._how)._replace(readings=[haul.refusal(path, reason)])

    def _greet(self, process: _Process) -> bool:
        assert process.stdout
        if process not in self._greeted and process.stdout.readline() == _GREETING:
            self._greeted.add(process)
        return process in self._greeted

    def _ask(self, process: _Process, paths: Sequence[str]) -> Haul | None:
        """None if the process has died."""
        assert process.stdin
        assert process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            if not self._is_closed and self._greet(process):
                pickle.dump((paths, self._within, self._how), process.stdin)
                process.stdin.flush()
                found: Haul = pickle.load(process.stdout)
                self._idle.append(process)
                if self._is_closed:
                    self.close()
                return found
        self._end(process)
        return None

    def _start(self) -> _Process:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # libtiff complains there about every damaged file.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        if sys.platform == "linux" and process.stdout:
            import fcntl

            with suppress(OSError):  # The system may allow less, which is only slower.
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._all.add(process)
        return process

    def _end(self, process: _Process) -> None:
        self._all.discard(process)
        self._greeted.discard(process)
        with suppress(OSError), process:
            process.kill()


def _serve() -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    answers.write(_GREETING)
    with suppress(EOFError):
        while True:
            answers.flush()
            pickle.dump(haul.read_files(*pickle.load(requests)), answers, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _serve()
