"""Python loads this into each process of the gateway, to report what /proc cannot see."""

import os
import sys
import threading
import time


def _report(descriptor: int) -> None:
    while True:
        time.sleep(0.5)
        tasks = sys.modules.get("asyncio.tasks")
        # The weak set behind `asyncio.all_tasks`, which only the loop's own thread may call.
        known = getattr(tasks, "_all_tasks", None) or getattr(tasks, "_scheduled_tasks", ())
        os.pwrite(descriptor, b"%12d %12d" % (len(known), sys.getallocatedblocks()), 0)


if _folder := os.environ.get("ENDURANCE_PROBES"):
    _descriptor = os.open(f"{_folder}/{os.getpid()}", os.O_WRONLY | os.O_CREAT)
    threading.Thread(target=_report, args=(_descriptor,), daemon=True).start()
