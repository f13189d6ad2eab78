"""A virtual environment for each peer, built on first use from its pins."""

import hashlib
import subprocess
import sys
from pathlib import Path

from .errors import UnavailableError
from .processes import PROJECT_ROOT

PINS = PROJECT_ROOT / "benchmarks" / "peers"
_INSTALL_LIMIT_SECONDS = 900


def pinned_version(package: str) -> str:
    lines = (PINS / f"{package}.txt").read_text().splitlines()
    return next(line.partition("==")[2] for line in lines if line.startswith(f"{package}=="))


def installed_program(package: str, cache: Path) -> Path:
    """The program of the same name as the package."""
    pins = PINS / f"{package}.txt"
    fingerprint = hashlib.sha256(pins.read_bytes() + sys.version.encode()).hexdigest()[:12]
    folder = cache / f"{package}-{fingerprint}"
    finished = folder / "finished"
    if not finished.exists():
        print(f"Installing {package} into {folder}", file=sys.stderr)
        _install_step(sys.executable, "-m", "venv", "--clear", folder)
        _install_step(folder / "bin" / "python", "-m", "pip", "install", "--quiet", "--no-deps", "-r", pins)
        finished.touch()
    return folder / "bin" / package


def _install_step(*arguments: str | Path) -> None:
    try:
        subprocess.run(arguments, check=True, capture_output=True, text=True, timeout=_INSTALL_LIMIT_SECONDS)
    except subprocess.CalledProcessError as error:
        raise UnavailableError(f"could not be installed: {error.stderr.strip()[-300:]}") from error
    except subprocess.TimeoutExpired as error:
        raise UnavailableError("took too long to install") from error
