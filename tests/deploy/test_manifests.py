import re
import sys
import zipfile

import kubernetes_validate
import yaml

from tests.cluster import ROOT
from tests.deploy.manifests import DEPLOY, compose_config, compose_services, kubernetes_objects, passes, run
from tests.programs import program
from tests.web.serving import TOKENS


def test_compose_publishes_only_on_loopback_and_has_no_default_token():
    ports = [port for service in compose_services().values() for port in service.get("ports", [])]
    assert len(ports) == 2
    assert all("127.0.0.1" in str(port) for port in ports)
    refused = run(*compose_config(), env=dict.fromkeys(TOKENS, ""))
    assert refused.returncode != 0
    assert "set it first" in refused.stderr


def test_kubernetes_objects_match_its_schemas():
    objects = kubernetes_objects()
    for found in objects.values():
        kubernetes_validate.validate(found, kubernetes_validate.latest_version(), strict=True)
    workers = objects["StatefulSet", "cooccur"]["spec"]
    assert objects["Service", workers["serviceName"]]["spec"]["publishNotReadyAddresses"]
    for (kind, _), found in objects.items():
        assert kind != "Service" or found["spec"]["selector"] == workers["template"]["metadata"]["labels"]


def test_alerts_fire_when_they_should():
    passes(program("promtool"), "check", "rules", DEPLOY / "alerts.yml")
    passes(program("promtool"), "test", "rules", ROOT / "tests/deploy/alerts_test.yml")


def test_every_alert_is_tested_and_in_the_runbook():
    [group] = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    for page in "tests/deploy/alerts_test.yml", "docs/runbook.md":
        named = set(re.findall(r"Cooccur[A-Z]\w+", (ROOT / page).read_text()))
        assert named == {rule["alert"] for rule in group["rules"] if "alert" in rule}


def test_the_wheel_holds_the_dashboard(tmp_path):
    passes(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = set(wheel.namelist())
    files = {str(file.relative_to(ROOT)) for file in (ROOT / "stream_app/web/dashboard").glob("*.*")}
    assert "stream_app/web/dashboard/index.html" in files
    assert files <= shipped


def test_the_image_build_can_compile_its_kernels(compiled):
    passes(sys.executable, DEPLOY / "compile_kernels.py")
