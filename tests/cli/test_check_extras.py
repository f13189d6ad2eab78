"""`warmgate check` refuses what `warmgate serve` would."""

import subprocess
import sys

import pytest

WITHOUT_EXTRAS = (
    "import runpy, sys; sys.modules.update(hypercorn=None, opentelemetry=None, mistralrs=None);"
    " runpy.run_module('warmgate', run_name='__main__')"
)


@pytest.mark.parametrize(
    ("section", "named"),
    [
        ("http: {http2: true}", "warmgate[http3]"),
        ("http: {http3: true}", "needs `tls`"),
        ("tracing: {endpoint: 'URL'}", "warmgate[otel]"),
    ],
)
def test_what_is_missing_is_named(home, upstream, section, named):
    file = home / "warmgate.yaml"
    file.write_text(f"upstreams: {{main: {{url: 'URL'}}}}\n{section}\n".replace("URL", upstream.url))
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "check", str(file)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert named in done.stderr


def test_a_local_model_needs_its_engine(home):
    (file := home / "warmgate.yaml").write_text("upstreams: {mine: {provider: local}}")
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "check", str(file)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    assert (done.returncode, "warmgate[local]" in done.stderr) == (1, True)
