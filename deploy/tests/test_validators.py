"""Each file under its own tool. nginx's is in compat_tests/test_nginx.py."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from compat_tests.nginx import DEPLOY, adapted
from compat_tests.programs import python_environment
from locum.embedded.programs import install
from locum.settings import PREFIX, Settings, read_settings

# A tool's first test installs it.
pytestmark = pytest.mark.timeout(900)

CHART = DEPLOY / "helm/locum"
LEAST = {"image": {"repository": "locum"}, "secret": "keys", "env": {"LOCUM_MODEL_URL": "http://vllm/v1"}}
MOST = LEAST | {
    "env": {"LOCUM_MAX_RUNS": 1_000_000, "LOCUM_LOG_REQUESTS": True},
    "config": '[backends.vllm]\nurl = "http://vllm/v1"\n',
    "draining": {"delaySeconds": 10, "seconds": 120},
    "sandbox": True,
    "serviceMonitor": {"secret": "scraping", "labels": {"release": "prometheus"}},
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def settings_of(variables):
    known = {PREFIX + name.upper() for name in Settings.__struct_fields__}
    assert {name for name in variables if name.startswith(PREFIX)} <= known
    return read_settings({name: value for name, value in variables.items() if name != "LOCUM_CONFIG"})


@pytest.fixture(scope="module")
def tools():
    return asyncio.run(install("deploy-tools", ["docker-compose 5.*", "kubernetes-helm 4.*"]))


def test_the_dockerfile():
    run(python_environment("validators") / "hadolint", "--failure-threshold=style", DEPLOY / "Dockerfile")


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.sandbox.yaml"]], ids=len)
def test_the_compose_files(tools, files):
    command = [tools / "docker-compose", "--env-file", os.devnull, *(f"--file={DEPLOY / f}" for f in files)]
    secrets = dict.fromkeys(("LOCUM_API_KEY", "LOCUM_SECRET_KEY", "POSTGRES_PASSWORD"), "x" * 32)
    locum = json.loads(run(*command, "config", "--format=json", env=secrets).stdout)["services"]["locum"]
    assert int(locum["stop_grace_period"].rstrip("s")) >= settings_of(locum["environment"]).drain_seconds + 10
    assert "no-new-privileges:true" in locum["security_opt"]
    assert ("systempaths=unconfined" in locum["security_opt"]) == (len(files) == 2)
    with pytest.raises(AssertionError, match=r"set it in deploy/\.env"):
        run(*command, "config", env={})


@pytest.mark.parametrize("values", [LEAST, MOST], ids=["least", "most"])
def test_the_helm_chart(tools, values, tmp_path):
    (given := tmp_path / "values.json").write_text(json.dumps(values))
    run(tools / "helm", "lint", "--strict", CHART, "--values", given)
    objects = list(yaml.safe_load_all(run(tools / "helm", "template", CHART, "--values", given).stdout))
    # Kubernetes has no schema for the Prometheus Operator's kinds.
    built_in = [each for each in objects if each["kind"] != "ServiceMonitor"]
    (rendered := tmp_path / "rendered.yaml").write_text(yaml.safe_dump_all(built_in))
    run(python_environment("validators") / "kubernetes-validate", "--strict", rendered)

    (pod,) = (each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment")
    (container,) = pod["containers"]
    settings = settings_of({each["name"]: each.get("value", "") for each in container["env"]})
    delay = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod["terminationGracePeriodSeconds"] >= delay + settings.drain_seconds + 10


def test_the_helm_chart_names_what_it_lacks(tools):
    with pytest.raises(AssertionError, match="Set `secret`"):
        run(tools / "helm", "template", CHART)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_systemd_unit(tmp_path):
    unit = tmp_path / "locum.service"
    unit.write_text(adapted(unit.name, {"/opt/locum/bin": str(Path(sys.executable).parent)}))
    # It only warns of a directive that it does not know.
    assert unit.name not in run("systemd-analyze", "verify", unit).stderr
