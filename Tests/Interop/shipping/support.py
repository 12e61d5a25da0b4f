"""What the tests of installation share."""

import json
import subprocess

from harness.tools import BINARY, ROOT
from harness.waiting import PATIENCE
from jsonschema import Draft7Validator

DEPLOY = ROOT / "deploy"
SCHEMA = json.loads((DEPLOY / "sealwick.schema.json").read_text())
VALIDATOR = Draft7Validator(SCHEMA)


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 6 * PATIENCE} | options
    return subprocess.run([str(word) for word in command], check=False, **options)


def output_of(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def sealwick(*arguments, **options):
    return output_of(BINARY, *arguments, **options)
