"""zstd, for stored records, requests and the spool.

A conversation resends its history at every step. zstd sees those repeats megabytes apart, and gzip only within 32 KB.
"""

from __future__ import annotations

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SMALLEST = 4_096  # a shorter text is left as it is: compressing it would cost more time than the space is worth
DAMAGE = (zstd.ZstdError, EOFError)  # what `decompress` raises for data that is damaged or cut off

_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.window_log: 23,  # 8 MiB: the largest value, and the most that HTTP allows (RFC 9659)
    zstd.CompressionParameter.checksum_flag: 1,
}


def compress(data: bytes) -> bytes:
    return zstd.compress(data, options=_OPTIONS)


def decompress(data: bytes) -> bytes:
    return zstd.decompress(data)
