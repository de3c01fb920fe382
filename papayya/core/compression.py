"""zstd, for stored records, requests and the spool.

A conversation resends its history at every step. zstd sees those repeats megabytes apart, and gzip only within 32 KB.
"""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

SMALLEST = 4_096  # a shorter text is left as it is: compressing it would cost more time than the space is worth
_WINDOW_LOG = 23  # 8 MiB: the largest value, and the most that HTTP allows (RFC 9659)

# The SDK's sending thread may be the first to import it, and a child forked meanwhile would wait for that for ever.
_importing = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


class Damaged(Exception):
    """The data is not zstd's, or is cut off."""


def library() -> Any:
    with _importing:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    return zstd


def compress(data: bytes) -> bytes:
    zstd = library()
    options = {zstd.CompressionParameter.window_log: _WINDOW_LOG, zstd.CompressionParameter.checksum_flag: 1}
    return zstd.compress(data, options=options)


def decompress(data: bytes) -> bytes:
    zstd = library()
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise Damaged(error) from None
