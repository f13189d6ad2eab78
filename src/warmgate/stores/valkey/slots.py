"""The slot of a key, which decides where a Cluster keeps it."""

from binascii import crc_hqx

SLOTS = 16384


def slot_of(key: bytes) -> int:
    """What stands between the first pair of braces, if anything does, counts alone."""
    if (start := key.find(b"{")) >= 0 and (end := key.find(b"}", start)) > start + 1:
        key = key[start + 1 : end]
    return crc_hqx(key, 0) % SLOTS
