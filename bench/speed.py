"""Plankwatch beside its peers, in one run, on real TIFFs. It prints the first table of docs/figures.md.

It takes about a quarter of an hour and 3 GB of disk. Run nothing else meanwhile.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np

from cruises import BEGAN, PLANKWATCH, ROIS_AN_HOUR, linkable, real_rois, run_options, write_hour
from live import Live
from models import write_free_model
from peers import bare
from peers.resnet18 import resnet18
from plankwatch.autodeck.names import roi_path
from plankwatch.check.computer import pictures_per_s
from plankwatch.classify.model import Model

REPEATS = 3


def row(measure, result, target="", is_met=None):
    print(f"| {measure} | {result} | {target}{'' if is_met in (None, True) else ', **missed**'} |", flush=True)


def against(peer, theirs, ours, times):
    row(f"Beside {peer}", f"{ours / theirs:.1f}× its {theirs:,.0f}/s", f"{times}×", ours >= times * theirs)


def with_keras(name, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_call_keras, name, *arguments).result()


def _call_keras(name, *arguments):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    from peers import keras_networks

    return getattr(keras_networks, name)(*arguments)


def work_through(folder, files, *options, model="zoolake"):
    """ROIs a second from the start of the process and from the first commit, and megabytes."""
    with tempfile.TemporaryDirectory() as place, Live(*run_options(folder, model, f"{place}/db"), *options) as live:
        (first_s, first), (last_s, last) = live.wait_for(1), live.wait_for(files)
        assert last == files
        time.sleep(3)  # The last hour's frames and estimates count towards the memory.
        return files / last_s, (files - first) / (last_s - first_s), live.megabytes()


def write_backlog(rois, folder, hours):
    """Links to 3,000 copies: too much for the processor's cache, and little enough to stay in the kernel's."""
    copies = [shutil.copyfile(path, folder / f"{n}.copy") for n, path in enumerate(islice(cycle(rois), 3000))]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(partial(_write_hour_of, copies, folder), range(hours)))
    return sorted(map(str, (folder / "rois").rglob("*.tif")))


def _write_hour_of(copies, folder, hour):
    write_hour(folder, folder / "rois" / "vpr1", hour, cycle(copies))


def default_model_row(runs, target):
    """Returns the medians of the two rates, and the most megabytes."""
    rates, steady_rates, megabytes = zip(*runs, strict=True)
    result = f"{median(rates):,.0f} ROIs/s ({min(rates):,.0f} to {max(rates):,.0f})"
    row("Default model, file to committed row", result, f"{target:,}", median(rates) >= target)
    return median(rates), median(steady_rates), max(megabytes)


def free_model_row(folder, files):
    write_free_model(free := folder / "free.onnx")
    with Live(*run_options(folder, free), "--device", "cpu") as live:
        (first_s, first), before_s = live.wait_for(1), live.cpu_s(readers=False)
        (last_s, last), own_s = live.wait_for(files), live.cpu_s(readers=False) - before_s
    result = f"{(last - first) / (last_s - first_s):,.0f} ROIs/s, and {own_s / (last - first) * 1e6:.0f} µs of each"
    row("With a model that costs nothing", f"{result} outside the readers")


def throughput(rois, folder, options):
    if options.device == "cuda":
        return on_a_card(write_backlog(rois, folder, hours=20), folder)
    paths, runs, limits = write_backlog(rois, folder, hours=4), [], []
    for _ in range(REPEATS):
        runs.append(work_through(folder, len(paths), "--device", "cpu"))
        limits.append(bare.limit_per_s(paths[: 2 * ROIS_AN_HOUR], "zoolake"))
    (rate, steady, megabytes), limit = default_model_row(runs, 1000), median(limits)
    against("bare ResNet18 at 180 px", bare.inference_per_s(resnet18().SerializeToString()), rate, 16)
    against("bare EfficientNetV2B0 at 100 px", bare.inference_per_s(with_keras("efficientnet")), rate, 3)
    script = ["uv", "run", "--quiet", "--script", Path(__file__).parent / "peers" / "pyopia_loop.py", options.rois]
    pyopia = subprocess.run(script, capture_output=True, text=True)
    assert not pyopia.returncode, pyopia.stderr
    against("PyOPIA with the same network", float(pyopia.stdout.split()[-1]), rate, 8)
    result = f"{steady / limit:.0%}: {steady:,.0f} of {limit:,.0f}/s"
    row("Beside reading and inference alone, both without start-up", result, "85%", steady >= 0.85 * limit)
    row("Memory, all processes", f"{megabytes:,.0f} MB", "under 500", megabytes < 500)
    return free_model_row(folder, len(paths))


def on_a_card(paths, folder):
    runs = [work_through(folder, len(paths), "--device", "cuda") for _ in range(REPEATS)]
    rate, steady, megabytes = default_model_row(runs, 20_000)
    row("The same without start-up", f"{steady:,.0f} ROIs/s")
    against("a plain loop on the same card", bare.plain_loop_per_s("zoolake", "cuda", paths[:10_000]), rate, 2)
    row("The card's inference alone", f"{pictures_per_s(Model('zoolake', 'cuda'), 2):,.0f}/s")
    row("The daemon without the card", f"{work_through(folder, len(paths), '--device', 'cpu')[0]:,.0f} ROIs/s")
    row("Memory, all processes", f"{megabytes:,.0f} MB")


def cold_disk(rois, folder, options):
    def evicted():
        for path in paths:
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return paths

    write_hour(folder, folder / "rois" / "vpr1", 0, cycle(rois), place=shutil.copyfile)
    os.sync()
    paths = sorted(map(str, (folder / "rois").rglob("*.tif")))
    _, steady, _ = work_through(folder, len(evicted()), "--device", options.device)
    limit = bare.limit_per_s(evicted(), "zoolake")
    row("With every file read from the disk", f"{steady / limit:.0%}: {steady:,.0f} of {limit:,.0f}/s")


def paper(rois, folder, options):
    in_keras = with_keras("papers_cnn", rois, folder)
    files, seconds, smaller = (ROIS_AN_HOUR, 3600, "fp16") if options.device == "cuda" else (1500, 60, "int8")
    write_hour(folder, folder / "rois" / "vpr1", 0, linkable(rois, folder), files, seconds)
    for precision in ("fp32", smaller):
        model, measure = folder / f"{precision}.onnx", f"The paper's CNN through the daemon, in {precision}"
        rate, steady, megabytes = work_through(folder, files, "--device", options.device, model=model)
        if options.device == "cuda":
            row(measure, f"{steady:,.0f} ROIs/s without start-up")
        else:
            result = f"{rate:.0f} ROIs/s in {megabytes:,.0f} MB, {rate / in_keras:.1f}× Keras's {in_keras:.0f}/s"
            row(measure, result, "3×", rate >= 3 * in_keras)


def latency(rois, folder, options):
    def write(tow):
        began = live.now()
        for number, data in enumerate(files):
            time.sleep(max(0, began + number / 50 - live.now()))
            (path := roi_path(tow, datetime.now(UTC), number % 100)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            closed_at.append(live.now())

    files = list(islice(cycle([path.read_bytes() for path in rois]), 1500))
    for name, injected, most_ms in (("with file events", None, 100), ("by scans alone", "no_events", 2000)):
        (watched := folder / name).mkdir()
        closed_at, heard_at = [], []
        settings = ["--model", "zoolake", "--device", options.device, "--db", folder / f"{name}.duckdb"]
        with Live(watched, *settings, injected=injected) as live:
            live.status()
            threading.Thread(target=write, args=[watched / "vpr1"]).start()
            while len(heard_at) < len(files):
                at, classified = live.wait_for(len(heard_at) + 1)
                heard_at += [at] * (classified - len(heard_at))
        # The nth file closed is paired with the first status that counts n.
        middle, p99 = np.percentile(np.subtract(heard_at, closed_at) * 1000, [50, 99])
        result = f"median {middle:,.0f} ms, p99 {p99:,.0f} ms"
        row(f"File closed to subscriber at 50/s, {name}", result, f"p99 under {most_ms:,}", p99 < most_ms)


def million(rois, folder, options):
    def stored_bytes():
        subprocess.run([*PLANKWATCH, "run", *run_options(folder), "--once"], check=True, capture_output=True)
        return (folder / "cruise.duckdb").stat().st_size / stored

    stored, originals = 34 * ROIS_AN_HOUR, linkable(rois, folder)
    for hour in range(34):
        write_hour(folder, folder / "rois" / f"vpr{hour // 12}", hour, originals)
    logs = {log: log.rename(f"{log}.later") for log in (*folder.glob("rois/*/*/*.dat"), *folder.glob("gps-*"))}
    alone = stored_bytes()
    row(f"Stored for each of {stored:,} ROIs with 35 scores", f"{alone:.0f} bytes", "under 150", alone < 150)
    for log, hidden in logs.items():
        hidden.rename(log)
    row("The same with 3 frames and their sensors for each", f"{stored_bytes():.0f} bytes")

    shutil.copyfile(rois[0], roi_path(folder / "rois" / "vpr2", BEGAN + timedelta(hours=33.99), 1))
    with Live(*run_options(folder), "--device", options.device) as live:
        first_s, _ = live.wait_for(stored + 1)
        time.sleep(30)  # A start compares every file with the database once.
        before_s, began = live.cpu_s(), live.now()
        time.sleep(60)
        share = (live.cpu_s() - before_s) / (live.now() - began)
        result = f"{share:.1%} of a core, {live.megabytes():,.0f} MB"
    row("Idle, with those files on disk", result, "under 2%", share < 0.02)
    row("Start to first result, with those stored", f"{first_s:.1f} s", "3 s", first_s <= 3)


def start(rois, folder, options):
    def help_s():
        began = time.perf_counter()
        subprocess.run([*PLANKWATCH, "--help"], check=True, capture_output=True)
        return time.perf_counter() - began

    def first_result_s(number):
        with Live(*run_options(folder, db=f"{number}.duckdb"), "--device", options.device) as live:
            return live.wait_for(1)[0]

    write_hour(folder, folder / "rois" / "vpr1", 0, linkable(rois, folder))
    for measure, seconds, most_s in (
        ("Start to first result, with a new database", median(map(first_result_s, range(5))), 3),
        ("`--help`", median(help_s() for _ in range(5)), 0.3),
    ):
        row(measure, f"{seconds:.2f} s", f"{most_s} s", seconds <= most_s)


def main():
    parts = {part.__name__: part for part in (throughput, cold_disk, paper, latency, million, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rois", type=Path, help="A folder with Autodeck's TIFFs at any depth.")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    rois = real_rois(options.rois)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(f"| Measure, on {bare.CORES} cores | Result | Target |\n|---|---|---|")
    for name in options.only or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](rois, Path(folder), options)


if __name__ == "__main__":
    main()
