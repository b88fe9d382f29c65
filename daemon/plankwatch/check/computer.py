"""Checks of the ship's computer: its disk, its speed and its ports."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from plankwatch.alarms import Alarms
from plankwatch.check.findings import Finding
from plankwatch.classify.devices import usable_cores
from plankwatch.classify.model import Model
from plankwatch.config import Config
from plankwatch.errors import PlankwatchError
from plankwatch.files import free_bytes
from plankwatch.options import DEFAULT_ENDPOINT, DEFAULT_HTTP
from plankwatch.page.server import listen
from plankwatch.publish.publisher import Publisher
from plankwatch.read.preprocess import blank_batch
from plankwatch.store.connections import TornError, open_for_reading
from plankwatch.store.models import check_classes

NETWORK_FILE_SYSTEMS = ("cifs", "smb3", "nfs", "nfs4", "fuse.sshfs", "9p")
_BYTES_A_ROI, _BYTES_A_SCORE = 60, 2
_LOG_BYTES_PER_S = 2000  # 25 frames and a fix
_TIMED_S = 1.0


def mount_of(path: Path) -> tuple[str, list[str]]:
    """The type and the options of the file system that holds `path`."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines()]
    within = [m for m in mounts if path.resolve().is_relative_to(m[1].replace(r"\040", " "))]
    _, _, kind, options, *_ = max(reversed(within), key=lambda mount: len(mount[1]))
    return kind, options.split(",")


def check_database(config: Config, model: Model | None, *, is_running: bool) -> Finding:
    path, folder = config.db, next(folder for folder in config.db.absolute().parents if folder.exists())
    if (kind := mount_of(folder)[0]) in NETWORK_FILE_SYSTEMS:
        return Finding("FAIL", "database", f"{path} is on a share ({kind}), which can damage it. Use a local disk.")
    if is_running:
        return Finding("ok", "database", f"{path} is held by the running daemon.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        return Finding("FAIL", "database", f"This user cannot write {path}. Change its owner, or set `db`.")
    if not path.exists():
        return Finding("ok", "database", f"{path} will be made.")
    try:
        with open_for_reading(path) as sql:
            if model:
                check_classes(sql, path, model)
            [(rois,)] = sql.execute("SELECT count(*) FROM results").fetchall()
    except PlankwatchError as error:
        return Finding("warn" if isinstance(error, TornError) else "FAIL", "database", str(error))
    return Finding("ok", "database", f"{path} holds {rois:,} ROIs.")


def check_disk(config: Config, model: Model, days: float, rate_per_s: float) -> Finding:
    free = free_bytes(config.db) or 0
    per_s = rate_per_s * (_BYTES_A_ROI + _BYTES_A_SCORE * len(model.card.classes)) + _LOG_BYTES_PER_S
    left = max(0, free - config.files.least_free_mb * 1e6) / per_s / 86_400
    text = (
        f"{free / 1e9:,.1f} GB free: about {left:,.0f} days of towing at {rate_per_s:g} ROIs a second, before backups."
    )
    if left < days:
        return Finding("FAIL", "disk", f"{text} Make room for {days:g} days, or set `db` to a larger disk.")
    return Finding("ok", "disk", text)


def pictures_per_s(model: Model, seconds: float) -> float:
    """Inference alone, on every core."""

    def count(_: int) -> int:
        scored = 0
        while time.monotonic() < started + seconds:
            scored += len(model.score(batch))
        return scored

    batch, started = blank_batch(model.batch_size, model.card.preprocessing), time.monotonic()
    with ThreadPoolExecutor(usable_cores()) as threads:
        return sum(threads.map(count, range(usable_cores()))) / (time.monotonic() - started)


def check_speed(model: Model, rate_per_s: float) -> Iterator[Finding]:
    per_s = pictures_per_s(model, _TIMED_S)
    if model.gpu_problem:
        yield Finding("FAIL", "device", f'{model.gpu_problem} Or set device = "cpu".')
    text = f"The model alone scores {per_s:,.0f} ROIs a second on {model.provider}."
    if per_s < 2 * rate_per_s:
        advice = f"That is too near {rate_per_s:g} to keep up and catch up. Use a GPU or a smaller model."
        yield Finding("FAIL" if per_s < rate_per_s else "warn", "speed", f"{text} {advice}")
    else:
        yield Finding("ok", "speed", text)


def check_ports(config: Config) -> Iterator[Finding]:
    def publish(endpoint: str) -> None:
        with closing(Publisher(Alarms())) as publisher:
            publisher.bind(endpoint, patient=False)

    def serve(address: str) -> None:
        listen(address).close()

    for subject, address, bind in (
        ("publish", config.publish or DEFAULT_ENDPOINT, publish),
        ("page", config.http or DEFAULT_HTTP, serve),
    ):
        try:
            if address != "off":
                bind(address)
            yield Finding("ok", subject, "It is off." if address == "off" else f"{address} is free.")
        except PlankwatchError as error:
            yield Finding("FAIL", subject, str(error))
