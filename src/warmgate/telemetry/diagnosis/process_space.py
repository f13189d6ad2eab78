"""Where a process id has its meaning."""

import os
import socket


def process_space() -> str:
    """The same for two processes only if they see each other under the same ids."""
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:  # only Linux has namespaces
        return socket.gethostname()
