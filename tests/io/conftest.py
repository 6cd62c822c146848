from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from isn_dask.cli import main


@pytest.fixture(scope="session")
def formats():
    """A made-up sample of each layout that users bring, beside its right reading."""
    return Path(__file__).parent / "formats"


@pytest.fixture
def clean(formats):
    """What every sample table holds, as samples × genes."""
    return pd.read_csv(formats / "clean.tsv", sep="\t", index_col=0).T.astype(float)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.tsv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def command():
    """Run `isn-dask` and return what it printed, given the exit code that it must have."""

    def command(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return command


@pytest.fixture(scope="session")
def assert_table():
    def assert_table(data, frame):
        assert data.dims == ("sample", "feature")
        assert list(data.indexes["sample"]) == list(frame.index)
        assert list(data.indexes["feature"]) == list(frame.columns)
        assert pd.DataFrame(data.values, dtype=float).equals(
            pd.DataFrame(frame.values, dtype=float)
        )

    return assert_table
