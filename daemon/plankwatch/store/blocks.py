"""Finds the blocks of a DuckDB file that a checkpoint was writing when it was cut off.

DuckDB writes tables to free blocks, but its metadata in place: each such block has 64 slots, and a checkpoint fills
free ones and writes the whole block again. A write that is cut off leaves the slots in use as they were, and a checksum
that is wrong, so DuckDB refuses the file. The layout here is that of its single_file_block_manager.cpp.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

HEADER_BYTES = 3 * 4096  # the file's own, and the two that checkpoints take turns to write
_BLOCK_BYTES = 2**18
_SLOT_BYTES = 4088
_NO_SLOT = 2**64 - 1
_CHECKSUM_SEED, _CHECKSUM_FACTOR = np.uint64(5381), np.uint64(0xBF58476D1CE4E5B9)


def torn_blocks(path: Path) -> dict[int, bytes]:
    """Where each metadata block with a wrong checksum begins, and the checksum that fits it.

    Never call it while this process has the database open: closing the file would drop DuckDB's lock.
    """
    torn = {}
    with path.open("rb") as file:
        try:
            for start in _metadata_starts(file):
                words = np.frombuffer(_read(file, start, _BLOCK_BYTES), "<u8")
                if (checksum := np.bitwise_xor.reduce(words[1:] * _CHECKSUM_FACTOR) ^ _CHECKSUM_SEED) != words[0]:
                    torn[start] = struct.pack("<Q", checksum)
        except (struct.error, OverflowError, ValueError):  # The damage is of another kind, which DuckDB will name.
            return {}
    return torn


def _metadata_starts(file: BinaryIO) -> list[int]:
    """The newer header points to three lists: free blocks, shared blocks, and metadata blocks."""
    _, slot = max(struct.unpack("<8xQ8xQ", _read(file, start, 32)) for start in (4096, 8192))
    chain: dict[int, bytes] = {}
    while slot != _NO_SLOT and slot not in chain:
        index, block = divmod(slot, 2**56)
        data = _read(file, HEADER_BYTES + block * _BLOCK_BYTES + 8 + index * _SLOT_BYTES, _SLOT_BYTES)
        chain[slot] = data[8:]
        (slot,) = struct.unpack_from("<Q", data)
    lists, offset = b"".join(chain.values()), 0
    for entry_bytes in (8, 12):
        offset += 8 + entry_bytes * struct.unpack_from("<Q", lists, offset)[0]
    (count,) = struct.unpack_from("<Q", lists, offset)
    blocks = struct.unpack_from(f"<{2 * count}Q", lists, offset + 8)[::2]
    return [HEADER_BYTES + block * _BLOCK_BYTES for block in blocks]


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    if start + size > file.seek(0, 2):
        raise ValueError("It points past the end of the file.")
    file.seek(start)
    return file.read(size)
