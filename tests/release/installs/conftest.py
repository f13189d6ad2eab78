import os
import shutil

import pytest
import yaml

from tests.release.installs.installing import Installation, build_wheel, call
from tests.support.needs import PROJECT_ROOT


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    call("git", "clone", "--quiet", PROJECT_ROOT, folder, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    return build_wheel(clone, tmp_path_factory.mktemp("dist"))


@pytest.fixture(params=os.environ.get("WARMGATE_PYTHONS", "python3").split(), ids=os.path.basename)
def python(request):
    return request.param


@pytest.fixture(params=["wheel", "git"])
def source(request, clone, wheel):
    return wheel.as_uri() if request.param == "wheel" else f"git+{clone.as_uri()}"


@pytest.fixture
def install(source, python, tmp_path_factory, cleanup, monkeypatch):
    """Installs the package with any extras. From then on, `warmgate` is that installation's command."""

    def install_with(extras=""):
        # One path for all, so that each module is compiled once and not once a test.
        (folder := tmp_path_factory.getbasetemp() / "venv").mkdir()
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(folder.with_name("bytecode")))
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        cleanup.callback(shutil.rmtree, folder)
        name = f"warmgate[{extras}]" if extras else "warmgate"
        installation = Installation(folder, python, f"{name} @ {source}")
        monkeypatch.delenv("PYTHONPATH", raising=False)
        monkeypatch.setattr("tests.support.command.COMMAND", [str(installation.command)])
        return installation

    return install_with


@pytest.fixture
def configure(home, settings):
    def write(**sections):
        (home / "warmgate.yaml").write_text(
            yaml.safe_dump(settings | {"data_dir": "state"} | sections), encoding="utf-8"
        )

    return write


@pytest.fixture
def serve_with(configure, serve):
    def start(*arguments, **sections):
        configure(**sections)
        return serve(*arguments)

    return start
