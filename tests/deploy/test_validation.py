"""The compose files, manifests and Dockerfile, checked with no engine, cluster or network."""

import re
import tomllib
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml
from check_jsonschema import main as check_jsonschema
from click.testing import CliRunner
from kubernetes_validate.utils import latest_version

from tests.deploy.files import DEPLOY, ROOT, compose_services, manifests, pods

OPERATOR_SCHEMAS = yaml.safe_load(Path(__file__).with_name("operator_schemas.yaml").read_text())


def check_compose(*paths):
    arguments = ["--builtin-schema", "vendor.compose-spec", *map(str, paths)]
    return CliRunner().invoke(check_jsonschema, arguments)


def check_manifest(manifest):
    schema = OPERATOR_SCHEMAS.get(f"{manifest['apiVersion']} {manifest['kind']}")
    objects = [manifest]
    if schema:
        jsonschema.validate(manifest["spec"], schema)
        # What the operator makes of it.
        made = [("Pod", pod) for pod in pods(manifest).values()]
        if "scheduler" in manifest["spec"]:
            made.append(("Service", manifest["spec"]["scheduler"]["service"]))
        objects = [manifest | {"apiVersion": "v1", "kind": k, "spec": spec} for k, spec in made]
    for item in objects:
        kubernetes_validate.validate(item, latest_version(), strict=True)


def test_compose_files_are_valid():
    result = check_compose(DEPLOY / "compose.yaml", DEPLOY / "compose.gpu.yaml")
    assert result.exit_code == 0, result.output
    services = compose_services()
    needed = {name for service in services.values() for name in service.get("depends_on", ())}
    assert needed | set(compose_services("compose.gpu.yaml")) <= set(services)


def test_a_misspelt_compose_key_is_caught(tmp_path):
    broken = tmp_path / "compose.yaml"
    broken.write_text((DEPLOY / "compose.yaml").read_text().replace("mem_limit", "memlimit"))
    result = check_compose(broken)
    assert result.exit_code == 1
    assert "memlimit" in result.output


@pytest.mark.parametrize("kind", manifests())
def test_manifest_is_valid(kind):
    check_manifest(manifests()[kind])


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("replicas: 4", "replica: 4"),
        ("replicas: 4", "replicas: four"),
        ("runAsNonRoot", "runAsNonroot"),
        ("targetPort", "targetport"),
    ],
)
def test_a_mistake_in_a_manifest_is_caught(right, wrong):
    text = (DEPLOY / "kubernetes/cluster.yaml").read_text()
    with pytest.raises(jsonschema.ValidationError):
        check_manifest(yaml.safe_load(text.replace(right, wrong)))


def test_compose_publishes_nothing_and_holds_no_secret():
    for service in compose_services().values():
        assert "ports" not in service
        assert service.get("network_mode") != "host"
        assert service["user"] == "${ISN_USER:-1000:1000}"
        assert service["cap_drop"] == ["ALL"]
        assert all("=" not in variable for variable in service.get("environment", ()))


def test_pods_are_unprivileged_and_mount_the_key():
    objects = manifests()
    assert "Secret" not in objects
    assert objects["DaskCluster"]["spec"]["scheduler"]["service"]["type"] == "ClusterIP"
    every_pod = [pod for manifest in objects.values() for pod in pods(manifest).values()]
    assert len(every_pod) == 4
    for pod in every_pod:
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"] is True
        assert pod["automountServiceAccountToken"] is False
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        assert set(mounts) == {volume["name"] for volume in pod["volumes"]}
        assert mounts["tls"] == "/tls"


def test_dockerfile_uses_files_and_extras_that_exist():
    text = (DEPLOY / "Dockerfile").read_text()
    copied = {path for line in re.findall(r"^COPY (.+) \S+$", text, re.M) for path in line.split()}
    allowed = re.findall(r"^!(.+)$", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)
    assert copied == set(allowed)
    assert all((ROOT / path).exists() for path in copied)

    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    for cuda in ("12", "13"):
        asked = ",".join(re.findall(r"/src\[(.+)\]", text)).replace("${CUDA}", cuda)
        assert set(asked.split(",")) <= set(extras)
    for stage in text.split("FROM base AS ")[1:]:
        assert "\nUSER 1000:1000\n" in stage
