"""How often a chore is done."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Pace:
    """Spaces a chore by a multiple of the time that it takes, so a large tree or a slow share cannot eat the CPU."""

    multiple: float
    least_s: float
    most_s: float = math.inf
    due: float = 0

    def run_if_due(self, chore: Callable[[], object]) -> None:
        if (started := time.monotonic()) >= self.due:
            chore()
            now = time.monotonic()
            self.due = now + min(max((now - started) * self.multiple, self.least_s), self.most_s)
