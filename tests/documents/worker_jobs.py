"""Jobs for the tests of workers. As a program, it is a parent whose worker stays busy."""

import asyncio
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from warmgate.core.units import GB
from warmgate.documents.structure import DocumentError
from warmgate.documents.workers.pool import Workers


def echo_loudly(data):
    print("noise", flush=True)
    return data


def is_imported(module):
    return module in sys.modules


def refuse():
    raise DocumentError("unsupported_file", "不支持")


def hold(path):
    """Runs until `path`, to which it writes its process id, is removed."""
    path.write_text(str(os.getpid()))
    while path.exists():
        time.sleep(0.01)
    return os.getpid()


if __name__ == "__main__":
    asyncio.run(Workers(1, 60, GB, preloaded=()).run(import_module(__spec__.name).hold, Path(sys.argv[1])))
