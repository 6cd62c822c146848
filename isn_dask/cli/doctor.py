"""`isn-dask doctor`."""

import click

from isn_dask.cli.cluster_options import cluster_options
from isn_dask.errors import ResourceError


@click.command()
@cluster_options
def doctor() -> None:
    """Show versions, cores and GPUs, and check that each device computes correctly."""
    from isn_dask.runtime.doctor import TOLERANCE, examine_all

    wrong = []
    for who, found in examine_all().items():
        lines = [
            *found["versions"].items(),
            ("cores", found["cores"]),
            *(("BLAS", blas) for blas in found["blas"] or ["not identified"]),
            *(("GPU", gpu) for gpu in found["gpus"]),
            ("GPU kernels", found["gpu_problem"] or "all agree with the CPU's"),
        ]
        wrong += [f"{who}: {found['gpu_problem']}"] * found["gpu_fails"]
        for device, error in found["errors"].items():
            verdict = "right" if error <= TOLERANCE else "WRONG"
            lines.append((device, f"{verdict}: within {error:.0e} of a leave-one-out loop"))
            wrong += [f"{who}: {device} computes wrong weights"] * (verdict == "WRONG")
        click.echo("\n".join([who, *(f"  {name:<12} {value}" for name, value in lines)]))
    if wrong:
        raise ResourceError(f"{'. '.join(wrong)}.")
