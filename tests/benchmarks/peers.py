"""The peers' own environments, made under `.peers/` on first use."""

import importlib.util
import os
import shutil
import subprocess
import sys

from tests.benchmarks.harness import ROOT


def isn_tractor():
    if importlib.util.find_spec("isn_tractor"):  # as on a machine that cannot install anything
        return sys.executable
    # Its own pins are years old and bring CUDA; it runs on current libraries.
    libraries = ["torch==2.13.0", "numpy", "pandas", "scipy", "scikit-learn", "numba"]
    return _environment(
        "isn-tractor", sys.executable, libraries, ["--no-deps", "isn-tractor==0.3.6"]
    )


def snf2():
    python = os.environ.get("PYTHON312") or shutil.which("python3.12")
    if not python:
        sys.exit("snf2 needs Python 3.12: put python3.12 on PATH, or name it in PYTHON312.")
    return _environment("snf2", python, ["snf2==0.2.0"])


def netzoopy():
    # Of its requirements only torch is left out, which BONOBO does not use.
    libraries = "numpy<2 pandas scipy h5py networkx matplotlib igraph joblib statsmodels click"
    installs = [*libraries.split(), "tables"], ["--no-deps", "netzoopy==0.11.0"]
    return _environment("netzoopy", sys.executable, *installs)


def _environment(name, base_python, *installs):
    folder = ROOT / ".peers" / name
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        subprocess.run([base_python, "-m", "venv", "--clear", folder], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "-q", *arguments], check=True)
        ready.touch()
    return python
