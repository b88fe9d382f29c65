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
    if platform.libc_ver()[0] == "glibc":  # It would raise both after one large array, and then keep such memory.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**21)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**22)
