"""A real Prometheus, and promtool."""

import json
import subprocess
from urllib.parse import urlencode

import yaml
from harness import HTTP1, Request, eventually, free_port
from harness.tools import ROOT

PROGRAMS = ROOT / ".deps/prometheus/usr/bin"
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def promtool(*arguments, stdin=b""):
    result = subprocess.run([PROGRAMS / "promtool", *arguments], input=stdin, capture_output=True, timeout=120)
    output = (result.stdout + result.stderr).decode()
    assert result.returncode == 0, output
    return output


class Prometheus:
    """Scrapes one gateway, and evaluates the alerts, several times a second."""

    def __init__(self, folder, gateway):
        folder.mkdir()
        self.port, self.log = free_port(), folder / "log"
        job = {"job_name": "sealwick", "static_configs": [{"targets": [f"127.0.0.1:{gateway.admin_port}"]}]}
        times = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        settings = {"global": times, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
        command = [PROGRAMS / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, f"--web.listen-address=127.0.0.1:{self.port}"], cwd=folder, stderr=log
            )

    def wait_for_scrape(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            return "Server is ready" in self.log.read_text()

        eventually(is_ready, "Prometheus to start", timeout=60)
        eventually(lambda: self.query("up == 1"), "the first scrape", timeout=60)

    def query(self, expression):
        """Every sample that is a number, as (labels, value)."""
        with HTTP1(self.port) as client:
            answer = client.send(Request("GET", "/api/v1/query?" + urlencode({"query": expression}), host="127.0.0.1"))
        assert answer.status == 200, (expression, answer.body)
        samples = json.loads(answer.body)["data"]["result"]
        return [(sample["metric"], float(sample["value"][1])) for sample in samples if sample["value"][1] != "NaN"]

    def close(self):
        self.process.kill()
        self.process.wait()
