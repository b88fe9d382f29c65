"""A real `plankwatch run`, with its page and messages on, as a subscriber and the kernel see it."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import zmq

from cruises import PLANKWATCH


class Live(ExitStack):
    """Times are seconds since the process was started. `injected` names a fault of faults/injected."""

    def __init__(self, *options, injected=None):
        super().__init__()
        scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.log = scratch / "log"
        self._socket = self.enter_context(self.enter_context(zmq.Context()).socket(zmq.SUB))
        self._socket.setsockopt(zmq.RECONNECT_IVL, 5)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.subscribe("status")
        self.endpoint = endpoint = f"ipc://{scratch}/live"
        self._socket.connect(endpoint)
        command = [*PLANKWATCH, "run", *options, "--publish", endpoint, "--http", "127.0.0.1:0", "--log-format", "json"]
        faults = {"PYTHONPATH": str(Path(__file__).parent / "faults" / "injected"), "INJECTED": injected}
        environment = os.environ | (faults if injected else {})
        log, self._started = self.enter_context(self.log.open("w")), time.perf_counter()
        self.process = self.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=environment)
        )
        self.callback(self.process.terminate)

    def now(self):
        return time.perf_counter() - self._started

    def status(self):
        """The next one."""
        while not self._socket.poll(1000):
            assert self.process.poll() is None, self.log.read_text()
        return json.loads(self._socket.recv().partition(b" ")[2])

    def newest_status(self):
        while self._socket.poll(0):
            self._socket.recv()
        return self.status()

    def wait_for(self, classified):
        """The time at which at least so many ROIs are committed, and how many are."""
        while (status := self.status())["classified"] < classified:
            assert not status["rejected"], self.log.read_text()
        return self.now(), status["classified"]

    @property
    def url(self):
        return next(line["page"] for line in map(json.loads, self.log.read_text().splitlines()) if "page" in line)

    def get(self, path, **query):
        with urlopen(f"{self.url}api/{path}?{urlencode(query)}") as reply:
            return reply.read()

    def megabytes(self, field="VmHWM"):
        """The sum of its processes' peaks, in which a library that they share counts once for each."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self._pids())
        return sum(int(status.partition(f"{field}:")[2].split()[0]) for status in statuses) * 1024 / 1e6

    def cpu_s(self, readers=True):
        pids = self._pids() if readers else [self.process.pid]
        ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids)
        return sum(int(user) + int(system) for user, system in ticks) / os.sysconf("SC_CLK_TCK")

    def _pids(self):
        return [self.process.pid, *readers_of(self.process.pid)]


def readers_of(parent):
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{parent}\n" in (process / "status").read_text()
            if is_child and b"plankwatch.read.readers" in (process / "cmdline").read_bytes():
                pids.append(int(process.name))
    return pids
