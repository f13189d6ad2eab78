"""Where an extra is not installed, its tests are skipped, and no other failure is."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.needs import PROJECT_ROOT

FILES = {
    "conftest.py": "import sys; sys.modules['hiredis'] = None",
    "test_at_import.py": "import hiredis",
    "test_later.py": "def test_it(): import hiredis",
    "test_typo.py": "def test_it(): import hiredisk",
}


@pytest.mark.parametrize(("strict", "outcome"), [("0", "1 failed, 2 skipped"), ("1", "2 failed, 1 error")])
def test_only_a_missing_extra_is_excused(tmp_path, strict, outcome):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    environ = os.environ | {
        "PYTHONPATH": str(PROJECT_ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "WARMGATE_TEST_STRICT": strict,
    }
    options = ["-q", "-p", "tests.release.missing_extras", "--continue-on-collection-errors"]
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True, check=False)
    assert re.search(rf"^{outcome} in ", done.stdout, re.MULTILINE), done.stdout
