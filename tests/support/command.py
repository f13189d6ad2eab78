"""The `warmgate` command as a real process."""

import re
import signal
import subprocess
import sys

from tests.support.calling import PATIENCE, Caller

COMMAND = [sys.executable, "-m", "warmgate"]


def run(*arguments, stdin=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, input=stdin, timeout=100, check=False)


class ServeProcess(Caller):
    def __init__(self, log, *arguments):
        super().__init__()
        self._log = log
        with log.open("w") as errors:
            command = [*COMMAND, "serve", "--port", "0", *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
        self.banner = ""
        while "curl " not in self.banner and (line := self.process.stdout.readline()):
            self.banner += line
        if not (ready := re.search(r"ready at \S+:(\d+)", self.banner)):
            self.stop()
            raise AssertionError(self.log)
        self.port = int(ready[1])

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.hang_up()
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()
