"""The files in deploy/, as their own tools read them."""

import os
import shutil
import subprocess

import yaml

from tests.cluster import ROOT
from tests.programs import program
from tests.web.serving import TOKENS

DEPLOY = ROOT / "deploy"


def run(*command, env=None, stdin=None):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, input=stdin, env=os.environ | (env or {})
    )


def passes(*command, **how):
    done = run(*command, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_config():
    """The command that resolves the file. It needs no Docker engine."""
    has_plugin = shutil.which("docker") and run("docker", "compose", "version").returncode == 0
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    return [*compose, "-f", DEPLOY / "compose.yaml", "config"]


def compose_services():
    return yaml.safe_load(passes(*compose_config(), env=TOKENS))["services"]


def kubernetes_objects():
    objects = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    return {(found["kind"], found["metadata"]["name"]): found for found in objects}
