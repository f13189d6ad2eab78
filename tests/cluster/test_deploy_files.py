"""The configurations, commands and probes in the deployment files fit the real gateway."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.calling import HIT, bearer
from tests.support.samples import ask
from warmgate.cli.main import build_parser
from warmgate.core.config.loading import load_config
from warmgate.core.units import parse_duration

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
SERVICES = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())["services"]
MANIFESTS = {
    each["kind"]: each
    for each in (yaml.safe_load(path.read_text()) for path in (ROOT / "deploy/kubernetes").iterdir())
}
TEMPLATE = MANIFESTS["Deployment"]["spec"]["template"]
(CONTAINER,) = TEMPLATE["spec"]["containers"]
CONFIGURATIONS = {
    "compose": (ROOT / "deploy/compose/warmgate.yaml").read_text(),
    "kubernetes": MANIFESTS["ConfigMap"]["data"]["warmgate.yaml"],
}


def instruction(name):
    return re.search(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[1]


@pytest.fixture
def environ(upstream, valkey, postgres):
    return {
        "WARMGATE_ADMIN_KEY": "admin-secret",
        "WARMGATE_KEY": "caller-secret",
        "UPSTREAM_URL": upstream.url,
        "UPSTREAM_KEY": "upstream-secret",
        "VALKEY_URL": valkey.url,
        "POSTGRES_URL": postgres.url,
    }


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_the_configuration_serves_calls_and_probes(name, environ, cluster, start, settings):
    sections = yaml.safe_load(CONFIGURATIONS[name])
    sections["cluster"] |= {"name": cluster["name"], "deadline": cluster["deadline"]}
    gateway = start({"environ": environ}, **sections)
    assert gateway.post(ask()).status == 401
    assert [gateway.post(ask(), headers=bearer("caller-secret")) for _ in range(2)][1].cache == HIT
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert gateway.get(CONTAINER[probe]["httpGet"]["path"], {"host": "10.0.0.7:4141"}).status == 200
    _, flag, code = json.loads(instruction("HEALTHCHECK").partition("CMD")[2])
    check = [sys.executable, flag, code.replace("4141", str(gateway.port))]
    assert subprocess.run(check, check=False).returncode == 0


def test_every_variable_is_supplied():
    page = (ROOT / "docs/deploying.md").read_text()
    wanted = {name: set(re.findall(r"\$\{(\w+)", text)) for name, text in CONFIGURATIONS.items()}
    assert wanted["compose"] == SERVICES["gateway-1"]["environment"].keys()
    assert wanted["kubernetes"] == set(re.findall(r"--from-literal=(\w+)", page))


def test_replies_under_way_get_their_time_before_the_kill(environ):
    compose, kubernetes = (
        load_config(yaml.safe_load(text), environ).timeouts.shutdown for text in CONFIGURATIONS.values()
    )
    pause = int(CONTAINER["lifecycle"]["preStop"]["exec"]["command"][1])
    assert parse_duration(SERVICES["gateway-1"]["stop_grace_period"]) > compose
    assert TEMPLATE["spec"]["terminationGracePeriodSeconds"] > pause + kubernetes


def test_ports_labels_and_the_user_agree():
    port = build_parser("serve").parse_args(json.loads(instruction("CMD"))).port
    assert CONTAINER["ports"] == [{"name": "http", "containerPort": port}]
    assert SERVICES["gateway-2"]["ports"][0].endswith(f":{port}")
    selectors = [
        MANIFESTS[kind]["spec"]["selector"] for kind in ("Deployment", "PodDisruptionBudget", "Service")
    ]
    assert [each.get("matchLabels", each) for each in selectors] == [TEMPLATE["metadata"]["labels"]] * 3
    assert int(instruction("USER").partition(":")[0]) == TEMPLATE["spec"]["securityContext"]["runAsUser"] != 0


def test_the_image_is_built_from_files_that_it_is_given():
    copied = {word for line in re.findall(r"^COPY (\w.*)", DOCKERFILE, re.M) for word in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    extras = re.search(r"# Any of: (.*)", DOCKERFILE)[1].split()
    needed = [*copied, *(f"requirements/{name}.txt" for name in extras)]
    assert [name for name in needed if not (ROOT / name).exists()] == []
