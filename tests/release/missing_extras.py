"""A pytest plugin of scripts/test: a test that needs an extra which could not be installed is skipped."""

import os
import re
from importlib.util import find_spec

import pytest

_MODULES = {
    "documents": ("pypdfium2", "lxml", "markdown_it", "numkong", "numpy", "Stemmer", "stringzilla"),
    "local": ("mistralrs", "huggingface_hub"),
    "semantic": ("usearch", "huggingface_hub", "numpy", "onnxruntime", "tokenizers"),
    "ocr": ("rapidocr", "onnxruntime"),
    "otel": ("opentelemetry",),
    "http3": ("aioquic", "h2", "hypercorn"),
    "cluster": ("asyncpg", "hiredis"),
}
_NO_MODULE = re.compile(r"ModuleNotFoundError: (?:No module named '|import of )(\w+)")


def lacking_extra(error):
    """The extra whose absence `error` tells of, if it is really absent."""
    imported = set(_NO_MODULE.findall(error))
    for extra, modules in _MODULES.items():
        is_blamed = f"pip install 'warmgate[{extra}]'" in error or imported.intersection(modules)
        if is_blamed and not all(map(find_spec, modules)):
            return extra
    return None


def _excused(report, error):
    if report.failed and os.environ.get("WARMGATE_TEST_STRICT") != "1" and (extra := lacking_extra(error)):
        report.outcome = "skipped"
        report.longrepr = (report.fspath, 1, f"the `{extra}` extra is not installed")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    return _excused(report, str(report.longrepr))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    return _excused(report, call.excinfo.exconly() if call.excinfo else "")
