"""A daemon process, the files that it has been given, and what must have become of each."""

import json
import os
import random
import signal
import socket
import subprocess
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import zmq

import rig
from plankwatch.autodeck.names import roi_path
from plankwatch.simulate.tow import rmc_sentence
from plankwatch.store.state import state_folder

IN_NAMESPACE = "PLANKWATCH_CAMPAIGN_NAMESPACE"
COLOURS = {"copepod": rig.COPEPOD, "diatom": rig.DIATOM, "snow": rig.SNOW}
_TIFFS = {label: rig.tiff(colour) for label, colour in COLOURS.items()}
_PATIENCE_S = 120


class NotRunError(Exception):
    """This computer cannot set the fault up."""


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Voyage(ExitStack):
    def __init__(self, folder, quick):
        super().__init__()
        self.folder, self.quick, self.random = folder, quick, random.Random(0)
        self.rois, self.db = folder / "share" / "rois", folder / "disk" / "cruise.duckdb"
        self.rois.mkdir(parents=True)
        self.db.parent.mkdir()
        self.model = rig.write_model(folder / "model.onnx")
        self.config = folder / "cruise.toml"
        self.http_port, self.gps_port = free_port(), free_port(socket.SOCK_DGRAM)
        self.settings = {
            "publish": f"ipc://{folder}/live",
            "http": f"127.0.0.1:{self.http_port}",
            "navigation": [f"udp://127.0.0.1:{self.gps_port}"],
        } | ({"files.give_up_s": 1} if quick else {})
        self.labels, self.reasons = {}, {}  # expected in `rois` and in `rejects`, by the path from the tow on
        self.recoveries_s = []
        self.process = None
        self._moment = self._fix_moment = datetime.now(UTC)
        self._context = self.enter_context(zmq.Context())
        self._socket = self._status = None
        self.callback(self.kill)

    def size(self, full, quick):
        return quick if self.quick else full

    def next_path(self, tow="vpr1", hours_ago=0):
        self._moment += timedelta(milliseconds=2)
        path = roi_path(self.rois / tow, self._moment - timedelta(hours=hours_ago), 0)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, count, **where):
        return [self.put(self.next_path(**where)) for _ in range(count)]

    def put(self, path, label=None):
        self.labels[key(path)] = label = label or self.random.choice(list(COLOURS))
        path.write_bytes(_TIFFS[label])
        return path

    def save_config(self):
        settings = {"rois": str(self.rois), "model": str(self.model), "db": str(self.db)} | self.settings
        self.config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))

    def start(self, *injected, **environment):
        """`injected` names functions of injected/sitecustomize.py."""
        self.save_config()
        environment |= {"PYTHONPATH": str(Path(__file__).with_name("injected")), "INJECTED": " ".join(injected)}
        environment["FLAGS"] = str(self.folder)
        # Root could read any file, and so would never meet one that it cannot.
        limits = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
        with (self.folder / "log").open("a") as log:
            command = [*limits, *rig.PLANKWATCH, "run", "--config", self.config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        self._socket, self._status = self._context.socket(zmq.SUB), None
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.RECONNECT_IVL, 10)
        self._socket.subscribe("status")

    def kill(self, number=signal.SIGKILL):
        if self.process:
            process, self.process = self.process, None
            self._socket.close()
            process.send_signal(number)
            return process.wait(_PATIENCE_S)
        return None

    def stop(self):
        assert self.kill(signal.SIGTERM) in (0, None), "The daemon did not stop cleanly."

    def reload(self):
        self.save_config()
        self.process.send_signal(signal.SIGHUP)

    def flag(self, name):
        """A file by which an injected fault is switched on, or tells where the daemon is."""
        return self.folder / f"{name}.flag"

    def wait(self, condition):
        deadline = time.monotonic() + _PATIENCE_S
        while not (outcome := condition()):
            assert not self.process or self.process.poll() is None, "The daemon has died."
            assert time.monotonic() < deadline, f"It never came true. The last status: {self._status}"
            time.sleep(0.001)
        return outcome

    def status(self, condition=lambda _: True):
        """The first status from now on that meets the condition."""
        if not self._socket.getsockopt(zmq.LAST_ENDPOINT):
            self._socket.connect(f"ipc://{self.wait(self._status_socket)}")

        def newest_if_wanted():
            frame = None
            while self._socket.poll(0 if frame else 20):
                frame = self._socket.recv()
            self._status = json.loads(frame.partition(b" ")[2]) if frame else self._status
            return frame and condition(self._status) and self._status

        while self._socket.poll(0):
            self._socket.recv()
        return self.wait(newest_if_wanted)

    def alarm(self, name):
        return self.status(lambda status: name in status["alarms"])["alarms"][name]

    def caught_up(self, cleared=()):
        def is_done(status):
            counts = status["classified"], status["rejected"], status["backlog"]
            return counts == (len(self.labels), len(self.reasons), 0) and status["alarms"].keys().isdisjoint(cleared)

        return self.status(is_done)

    def recover(self, *cleared):
        """Called when the fault ends. Times how long it is until every file is recorded and those alarms are gone."""
        began = time.monotonic()
        status = self.caught_up(cleared)
        self.recoveries_s.append(time.monotonic() - began)
        return status

    def send(self, datagram):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(datagram, ("127.0.0.1", self.gps_port))

    def send_fixes(self, count):
        """Each is a second after the last."""
        for _ in range(count):
            self._fix_moment += timedelta(seconds=1)
            self.send(rmc_sentence(self._fix_moment, 54, 7).encode())
            time.sleep(0.002)

    def journal(self):
        return "".join(path.read_text() for path in state_folder(self.db).glob("*.journal"))

    def fixes_in_journal(self):
        return self.journal().count("[54.0,7.0]")

    def page(self, path, form=None, token=None):
        body, headers = form and json.dumps(form).encode(), {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.http_port}/api/{path}", body, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return json.loads(answer.read() or "null")

    def note(self, text):
        state = self.wait(lambda: (state := self.page("state"))["tows"] and state)
        self.page("note", {"tow": "vpr1", "text": text}, state["token"])

    def mount(self, *arguments):
        if IN_NAMESPACE not in os.environ:
            raise NotRunError("it needs a mount namespace")
        subprocess.run(["mount", *arguments], check=True)
        self.callback(subprocess.run, ["umount", "--lazy", "--quiet", arguments[-1]])

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def rows(self, sql):
        self.stop()
        return rig.rows(self.db, sql)

    def audit(self):
        """How many files there were, how many are not recorded as they should be, and how many rows are too many."""
        rois, rejects = (
            [(key(path), value) for path, value in self.rows(f"SELECT path, {columns}")]
            for columns in ("label FROM rois", "reason FROM rejects")
        )
        assert "Traceback" not in self.log()
        labels, reasons = dict(rois), dict(rejects)
        lost = sum(labels.get(path) != label for path, label in self.labels.items())
        lost += sum(reason not in reasons.get(path, "") for path, reason in self.reasons.items())
        expected = Counter([*self.labels, *self.reasons])
        return len(expected), lost, (Counter(path for path, _ in rois + rejects) - expected).total()

    def _status_socket(self):
        return (path := state_folder(self.db) / "status").exists() and path


def key(path):
    return "/".join(Path(path).parts[-4:])
