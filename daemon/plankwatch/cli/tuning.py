"""Settings of the whole process, which a command may make and a library must not."""

import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # See mallopt(3).


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def tune_any_command() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our matrices are small, and its idle threads spin.
    gc.set_threshold(20_000)  # Imports and backlogs make many objects, and few cycles.


def tune_daemon() -> None:
    sys.meta_path.insert(0, _NoPandas())  # pyarrow would import it, for 50 MB and a fifth of a second.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Its own keeps 25 MB that it seldom needs.
    _reuse_memory(blocks_mb=2, spare_mb=4)  # glibc would raise both after one large array, and then keep such memory.


def tune_for_gpu() -> None:
    """A card's batches are large, and the daemon's own process is what holds them up."""
    _reuse_memory(blocks_mb=32, spare_mb=256)  # Fresh pages for each batch would cost a third of that process's time.
    sys.setswitchinterval(0.001)  # A batch needs the interpreter a dozen times on its way, and waits each time.


def _reuse_memory(blocks_mb: int, spare_mb: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, blocks_mb * 2**20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, spare_mb * 2**20)
