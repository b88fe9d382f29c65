"""Faults of the Autodeck share. As on a real one, the daemon mostly gets no file events."""

import shutil
import signal
import subprocess
import time

from faults.voyage import key


def share_unmounted(voyage):
    """An empty mount point: at the start, and in the middle of a backlog."""
    mount_point, voyage.rois = voyage.rois, voyage.folder / "pc"
    for hours_ago in range(8):
        voyage.write(voyage.size(2000, 200), hours_ago=hours_ago)
    voyage.settings |= {"rois": str(mount_point), "year": time.gmtime(time.time() - 7 * 3600).tm_year}
    voyage.start("no_events")
    voyage.status()
    for _ in range(2):
        before = voyage.status()["classified"]
        voyage.mount("--bind", "-o", "ro", voyage.rois, mount_point)
        voyage.status(lambda status, before=before: status["classified"] > before)
        subprocess.run(["umount", "--lazy", mount_point], check=True)
        assert "mounted" in voyage.alarm("source")
        voyage.write(500)
    voyage.stop()
    voyage.start("no_events")
    assert voyage.status(lambda status: "source" in status["alarms"])["condition"] == "share gone"
    voyage.mount("--bind", "-o", "ro", voyage.rois, mount_point)
    voyage.recover("source")


def share_vanishes(voyage):
    """The folder itself is gone, also when the daemon starts."""
    voyage.write(voyage.size(20_000, 3000))
    voyage.start("no_events")
    voyage.status(lambda status: status["classified"])
    for restart in (False, True):
        away = voyage.rois.rename(voyage.folder / "away")
        if restart:
            voyage.stop()
            voyage.start("no_events")
        assert "cannot be read" in voyage.alarm("source")
        away.rename(voyage.rois)
        voyage.write(200)
        voyage.recover("source")


def share_hangs(voyage):
    voyage.write(200)
    for _ in range(2):  # The second time, it already hangs at the start.
        voyage.start("hanging_share", "no_events", "impatient" if voyage.quick else "")
        if not voyage.flag("hang").exists():
            voyage.caught_up()
            voyage.flag("hang").touch()
        assert "stopped answering" in voyage.alarm("share")
        voyage.write(200)
        voyage.send_fixes(5)
        assert voyage.page("state")["status"]["condition"] == "share gone"
        voyage.flag("hang").unlink()
        voyage.recover("share")
        voyage.stop()
        voyage.flag("hang").touch()
    assert voyage.rows("SELECT count(*) FROM log_rows") == [(10,)]
    return "simulated; the page and the GPS went on"


def lost_events(voyage):
    """The kernel's queue of 16,384 events overflows while the daemon is frozen, and a new tow begins meanwhile."""
    voyage.write(10)
    voyage.start()
    voyage.caught_up()
    voyage.process.send_signal(signal.SIGSTOP)
    voyage.write(voyage.size(20_000, 9000))
    voyage.write(100, tow="vpr2")
    voyage.process.send_signal(signal.SIGCONT)
    voyage.recover()
    voyage.write(100, tow="vpr2")
    voyage.recover()


def burst(voyage):
    voyage.start()
    voyage.status()
    voyage.write(voyage.size(100_000, 3000))
    voyage.recover()


def late_files(voyage):
    voyage.settings["year"] = time.gmtime(time.time() - 30 * 3600).tm_year
    for hours_ago in range(30, -1, -1):
        voyage.write(20, hours_ago=hours_ago)
    voyage.start("no_events")
    voyage.caught_up()
    voyage.write(50, hours_ago=29)
    voyage.recover()


def other_mount_point(voyage):
    voyage.write(500)
    voyage.write(500, tow="vpr2")
    voyage.start()
    voyage.caught_up()
    voyage.stop()
    voyage.rois = shutil.copytree(voyage.rois, voyage.folder / "mnt" / "autodeck")
    voyage.write(100)
    voyage.start()
    voyage.recover()


def file_rewritten(voyage):
    paths = voyage.write(200)
    voyage.start("no_events")
    voyage.caught_up()
    for path in paths[:50]:
        path.write_bytes(b"")
    voyage.status(lambda status: status["rejected"] == 50)
    for path in paths[50:100] + paths[:50]:
        voyage.put(path, "snow")
    voyage.recover()


def tow_rewritten(voyage):
    """A second extraction deletes the tow, and finds some of the same ROIs and some others."""
    paths = voyage.write(voyage.size(5000, 600))
    voyage.start("no_events")
    voyage.caught_up()
    shutil.rmtree(voyage.rois / "vpr1")
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 3:
            voyage.put(path)
        else:
            del voyage.labels[key(path)]
            voyage.reasons[key(path)] = "second extraction"
            voyage.put(path.with_name(path.name.replace("00.tif", "01.tif")))
    voyage.recover("source")
    return "ROIs of the first extraction alone became rejects"


FAULTS = [
    *(share_unmounted, share_vanishes, share_hangs, lost_events, burst),
    *(late_files, other_mount_point, file_rewritten, tow_rewritten),
]
