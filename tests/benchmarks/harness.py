"""Timing in fresh processes, so that each side has its own peak memory and its own libraries.

A case is a module-level function that prepares its input and returns the work to time. It imports
what it needs inside, since peers run it from their own environments.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"

_HEADER = ["Work", "isn_dask", "Beside", "Result", "Goal"]
_open_table = []


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    result: object = None  # what the work returned, if that was a number, text or dict

    def scaled(self, factor):
        """The time for `factor` times the work that was measured."""
        return replace(self, seconds=self.seconds * factor)

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.peak_bytes / 1e9:.2f} GB"


def measure(case, *args, python=sys.executable, repeats=3, warm_up=True):
    """The best time of `case(*args)()` and the peak memory of the process that ran it."""
    module = sys.modules[case.__module__].__spec__.name
    request = json.dumps([module, case.__name__, args, repeats, warm_up])
    # Both sides get the BLAS kernel that suits the processor, whatever the shell pins.
    env = {
        k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    command = [str(python), "-m", __spec__.name, request]
    done = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=True)
    return Timing(*json.loads(done.stdout.splitlines()[-1]))


def faster(work, ours, peer_name, peer, goal):
    """Print a row whose goal is to be at least `goal` times faster than a peer."""
    ratio = peer.seconds / ours.seconds
    row(
        work,
        ours,
        f"{peer_name}: {peer}",
        f"{ratio:,.{int(ratio < 100)}f}× faster",
        f"≥ {goal:,}×",
        ratio >= goal,
    )


def within(work, ours, floor_name, floor, goal):
    """Print a row whose goal is to take at most `goal` times as long as a floor."""
    ratio = ours.seconds / floor.seconds
    row(work, ours, f"{floor_name}: {floor}", f"{ratio:.2f}× its time", f"≤ {goal}×", ratio <= goal)


def row(work, ours, beside, figure, goal, met):
    _line(_HEADER, [work, ours, beside, figure, f"{goal}{'' if met else ', missed'}"])


def grid(title, columns):
    """Print functions by inputs. `columns` maps each input to {function: (seconds, floor)}."""
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        _line(
            [title, *columns],
            [name, *(cell(*c[name]) if name in c else "" for c in columns.values())],
        )


def cell(seconds, floor):
    """A time and its ratio to the floor, in bold if that is over 3. Under 50 ms needs no floor."""
    time = f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    if seconds <= 0.05:
        return time
    text = (
        f"{time}, {seconds / floor:.1f}×"
        if seconds < 10 * floor
        else f"{time}, {seconds / floor:,.0f}×"
    )
    return f"**{text}**" if seconds > 3 * floor else text


def _line(header, cells):
    if header != _open_table:
        _open_table[:] = header
        print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _peak_bytes():
    # ru_maxrss survives exec on Linux, so it would count the parent's memory.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _run(module, name, args, repeats, warm_up):
    work = getattr(importlib.import_module(module), name)(*args)
    times = []
    for _ in range(repeats + warm_up):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        result = result if isinstance(result, int | float | str | dict) else None
    print(json.dumps([min(times[warm_up:]), _peak_bytes(), result]))


if __name__ == "__main__":
    _run(*json.loads(sys.argv[1]))
