"""A model file's checksum of itself. ONNX has none, and a flipped bit in the weights would still give scores."""

import hashlib
from collections.abc import Mapping

SEAL_KEY = "plankwatch_sha256"
BLANK = "-" * 64  # stands in the seal's place while the file is summed


def sealed(data: bytes) -> bytes:
    """`data` is a model whose metadata ends with a blank seal."""
    before, _, after = data.rpartition(BLANK.encode())
    return before + hashlib.sha256(data).hexdigest().encode() + after


def is_intact(data: bytes, metadata: Mapping[str, str]) -> bool:
    """True too for a file without a seal."""
    seal = metadata.get(SEAL_KEY)
    return seal is None or hashlib.sha256(data.replace(seal.encode(), BLANK.encode())).hexdigest() == seal
