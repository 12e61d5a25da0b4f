"""The configurations that ship with the unit, the Compose file and the manifests, and what must match between them."""

import os
import re
import shutil

import pytest
import yaml
from harness.tools import BINARY, free_port

from .support import DEPLOY, VALIDATOR, output_of, sealwick

DEFAULT_DRAIN = {"delay": "0s", "timeout": "30s"}


def load(name):
    return next(yaml.safe_load_all((DEPLOY / name).read_text()))


def seconds(text):
    return int(text.removesuffix("s"))


def check(name, root):
    """Checks a shipped configuration with its /etc and /var moved under `root`."""
    VALIDATOR.validate(load(f"{name}/sealwick.yaml"))
    text = re.sub(r"(?<=[ :])/(?=etc/|var/)", f"{root}/", (DEPLOY / name / "sealwick.yaml").read_text())
    (root / "shipped.yaml").write_text(text)
    assert "is valid" in sealwick("check", "--config", root / "shipped.yaml")


@pytest.fixture
def pod():
    return load("kubernetes/deployment.yaml")["spec"]["template"]


def test_the_units_configuration(tmp_path):
    sealwick("init", tmp_path)
    (tmp_path / "tls/certificate.pem").rename(tmp_path / "tls/fullchain.pem")
    check("systemd", tmp_path)


def test_the_compose_configuration_after_its_setup_has_run_twice(tmp_path):
    setup = load("docker/compose.yaml")["services"]["setup"]
    volume = tmp_path / setup["working_dir"].lstrip("/")
    volume.mkdir(parents=True)
    (tmp_path / "sealwick").symlink_to(BINARY)
    for _ in range(2):
        output_of(*setup["entrypoint"], *setup["command"], cwd=volume, env={"PATH": f"{tmp_path}:{os.defpath}"})
    check("docker", tmp_path)


def test_compose_mounts_files_that_exist_and_hides_the_api_and_the_store():
    compose = load("docker/compose.yaml")
    for service in compose["services"].values():
        for source in (volume.split(":")[0] for volume in service.get("volumes", [])):
            assert source in compose["volumes"] or (DEPLOY / "docker" / source).is_file()
    for service in (compose["services"][name] for name in ("api", "redis")):
        assert "ports" not in service
        assert all(compose["networks"][network]["internal"] for network in service["networks"])


def test_the_kubernetes_configuration_with_its_secrets_mounted(pod, tmp_path):
    mounts = {
        mount["name"]: tmp_path / mount["mountPath"][1:] for mount in pod["spec"]["containers"][0]["volumeMounts"]
    }
    for folder in mounts.values():
        folder.mkdir(parents=True)
    sealwick("init", tmp_path)
    shutil.copy(tmp_path / "tls/certificate.pem", mounts["tls"] / "tls.crt")
    shutil.copy(tmp_path / "tls/key.pem", mounts["tls"] / "tls.key")
    sealwick("keys", "generate", "--out", mounts["secrets"] / "master.key")
    (mounts["secrets"] / "redis-url").write_text("redis://:password@127.0.0.1:6379")
    check("kubernetes", tmp_path)


def test_the_probes_reach_a_gateway(pod, launch):
    container, settings = pod["spec"]["containers"][0], load("kubernetes/sealwick.yaml")
    ports = {port["name"]: f"0.0.0.0:{port['containerPort']}" for port in container["ports"]}
    assert ports == {"https": settings["listen"][0]["address"], "admin": settings["admin"]}
    admin = f"127.0.0.1:{free_port()}"
    launch(admin=admin)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container[probe]["httpGet"]["port"] == "admin"
        sealwick("request", "--fail", f"http://{admin}{container[probe]['httpGet']['path']}")


def test_every_supervisor_waits_for_the_drain(pod):
    unit = (DEPLOY / "systemd/sealwick.service").read_text()
    patience = {
        "systemd": seconds(re.search(r"^TimeoutStopSec=(.*)", unit, re.M)[1]),
        "docker": seconds(load("docker/compose.yaml")["services"]["gateway"]["stop_grace_period"]),
        "kubernetes": pod["spec"]["terminationGracePeriodSeconds"],
    }
    for name, limit in patience.items():
        drain = DEFAULT_DRAIN | load(f"{name}/sealwick.yaml").get("drain", {})
        assert sum(map(seconds, drain.values())) < limit, name
    probe = pod["spec"]["containers"][0]["readinessProbe"]
    delay = seconds(load("kubernetes/sealwick.yaml")["drain"]["delay"])
    assert probe["periodSeconds"] * probe["failureThreshold"] < delay


def test_the_network_policy_admits_only_the_gateways_pods(pod):
    policy = load("kubernetes/network-policy.yaml")["spec"]
    assert policy["ingress"] == [{"from": [{"podSelector": {"matchLabels": pod["metadata"]["labels"]}}]}]
    assert load("kubernetes/service.yaml")["spec"]["selector"] == pod["metadata"]["labels"]


def test_the_image_is_of_this_version():
    assert load("kubernetes/kustomization.yaml")["images"][0]["newTag"] == sealwick("--version").split()[1]
