"""Ports for servers that cannot choose their own, and must get them back after a restart."""

import random
import socket


def free_port():
    """Below the range that the system gives out, so that no connection takes it meanwhile."""
    while True:
        with socket.socket() as trial:
            try:
                trial.bind(("127.0.0.1", port := random.SystemRandom().randrange(12_000, 32_000)))
            except OSError:
                continue
            return port
