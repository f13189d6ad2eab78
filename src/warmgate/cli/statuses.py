"""Exit statuses, as a shell gives them to a program that a signal has ended."""

import signal

INTERRUPTED = 128 + signal.SIGINT.value
READER_LEFT = 128 + signal.SIGPIPE.value
