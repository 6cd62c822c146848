"""The job file of docs/guide.md."""

import re
from pathlib import Path

from isn_dask.pipeline.jobs import make_job

ROOT = Path(__file__).resolve().parents[2]


def blocks(language):
    text = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_job_file_is_valid(tmp_path):
    (tmp_path / "job.toml").write_text(*blocks("toml"))
    assert list(make_job(str(tmp_path / "job.toml")).views) == ["rna", "mutations"]
