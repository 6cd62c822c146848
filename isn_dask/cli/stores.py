"""`isn-dask info` and `isn-dask verify`."""

import json

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.errors import StoreError
from isn_dask.io.locations import shown
from isn_dask.notes import counted, size_text


@click.command()
@click.argument("store")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def info(store: str, as_json: bool) -> None:
    """Describe a store, finished or not."""
    from isn_dask.io import stores

    found = stores.info(store)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    attributes = dict(found["attributes"])
    notes = attributes.pop("notes", [])
    state = "finished" if found["finished"] else "unfinished"
    lines = {
        "store": found["store"],
        "kind": found["kind"],
        "state": f"{state}, {found['shards_present']:,} of {found['shards']:,} shards present",
        "size": size_text(found["bytes"]),
        **({"computed on": ", ".join(found["devices"])} if found["devices"] else {}),
        **{dim: f"{size:,}" for dim, size in found["sizes"].items()},
        **attributes,
    }
    for name, value in [*lines.items(), *(("note", text) for text in notes)]:
        click.echo(f"{name:<18} {value}")


@click.command()
@click.argument("store")
@cluster_options
def verify(store: str) -> None:
    """Read a whole store and check every checksum."""
    from isn_dask.io import stores

    problems = stores.verify(store)
    for problem in problems:
        click.echo(problem)
    if problems:
        raise StoreError(
            f"{shown(store)} has {counted(len(problems), 'problem')}. Run the command that wrote "
            "it again; for networks, that computes only what is missing or damaged."
        )
    click.echo(f"{shown(store)} is whole.")
