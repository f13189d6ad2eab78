"""Finds a dictionary that another package ships, without the time and memory that importing it takes."""

from importlib.util import find_spec
from pathlib import Path


def package_file(package: str, name: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"The fuzzy tier needs the package {package}", name=package)
    return Path(spec.origin).with_name(name)
