"""The process of one worker: `python -m warmgate.cli.worker LOG_FORMAT NUMBER DESCRIPTOR`."""

import signal
import sys


def main(log_format: str, number: int, descriptor: int) -> int:
    # Before the slow imports. These reach the supervisor too, which tells its workers what to do.
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, lambda *_: None)
    import asyncio
    import socket

    from warmgate.cli.heap import returning_freed_memory
    from warmgate.cli.logs import logging_to_stderr
    from warmgate.cli.process import end_with_parent, loop_factory, settle_interpreter

    end_with_parent()
    from warmgate.app.workers.life import live

    end = socket.socket(fileno=descriptor)
    end.set_inheritable(False)
    with (
        returning_freed_memory(),
        logging_to_stderr(log_format == "json", number),
        asyncio.Runner(loop_factory=loop_factory()) as runner,
    ):
        return runner.run(live(end, settle_interpreter))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
