"""Tells systemd that the daemon is ready, and that it is still getting on. Without systemd it does nothing."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress

from plankwatch.progress import ON_SHARES, Job

PATIENCE_S = 60.0
# A restart seldom cures a share and would interrupt the live feeds, and cutting a long tow's slices takes minutes.
LONG_PATIENCE_S = 900.0


def is_service() -> bool:
    return "NOTIFY_SOCKET" in os.environ


def notify(*states: str) -> None:
    """See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto("\n".join(states).encode(), f"\0{address[1:]}" if address[0] == "@" else address)


def stuck_jobs(ages_s: Mapping[Job, float]) -> list[Job]:
    """While there is one, the watchdog is not fed."""
    slow = (*ON_SHARES, "survey")
    return sorted(job for job, age_s in ages_s.items() if age_s > (LONG_PATIENCE_S if job in slow else PATIENCE_S))
