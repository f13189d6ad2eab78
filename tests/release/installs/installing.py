"""Virtual environments outside the checkout, which hold only what one requirement brings."""

import json
import shutil
import subprocess
import sys

_DESCRIBE = """
import importlib.metadata, json
print(json.dumps([each.metadata.json for each in importlib.metadata.distributions()]))
"""


def call(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(gateway, body):
    """How the cache answers `body`, if it does."""
    reply = gateway.post(body, headers={"cache-control": "only-if-cached"})
    return reply.status == 200 and reply.cache


def build_wheel(source, folder):
    """By way of the sdist, as a release is built."""
    call(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", folder, cwd=source)
    (sdist,) = folder.glob("*.tar.gz")
    call("tar", "-xzf", sdist, cwd=folder)
    unpacked = folder / sdist.name.removesuffix(".tar.gz")
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=unpacked)
    (wheel,) = folder.glob("*.whl")
    return wheel


class Installation:
    def __init__(self, folder, python, requirement):
        self.folder, self.python, self.command = folder, folder / "bin/python", folder / "bin/warmgate"
        uv = shutil.which("uv")
        call(python, "-m", "venv", *["--without-pip"] * bool(uv), folder, cwd=folder)
        pip = [uv, "pip", "install", "--python", self.python] if uv else [self.python, "-m", "pip", "install"]
        call(*pip, requirement, cwd=folder)

    def run(self, code):
        return call(self.python, "-I", "-c", code, cwd=self.folder)

    def packages(self):
        return {each["name"].lower(): each for each in json.loads(self.run(_DESCRIBE))}
