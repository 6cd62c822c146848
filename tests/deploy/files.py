"""The files in deploy/, parsed."""

from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"


def compose_services(name="compose.yaml"):
    return yaml.safe_load((DEPLOY / name).read_text())["services"]


def manifests():
    """Every Kubernetes object, by its kind."""
    found = [
        manifest
        for path in sorted(DEPLOY.glob("kubernetes/*.yaml"))
        for manifest in yaml.safe_load_all(path.read_text())
    ]
    by_kind = {manifest["kind"]: manifest for manifest in found}
    assert len(by_kind) == len(found)
    return by_kind


def pods(manifest):
    """The pod specs in a Kubernetes object, by the name of their container."""
    parts = [manifest.get("spec", {}).get(key) for key in ("scheduler", "worker", "template")]
    return {part["spec"]["containers"][0]["name"]: part["spec"] for part in parts if part}
