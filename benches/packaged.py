"""The speed of Debian's own programs."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from harness import BUILT, COLUMNS, OUTBOARD, ROOT, SOURCES, Rows, measure, shell, timed

JOBS = ROOT / "benches/jobs"
# Each list of jobs, with the script that writes its inputs.
INPUTS = {"solvers.toml": "solver_inputs.py", "libraries.toml": "inputs.py", "tools.toml": "inputs.py"}
SETTINGS = ["OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", f"WHEELS={ROOT}/target/wheels/bin/python"]


@dataclass(frozen=True)
class PackagedJob:
    title: str
    command: list[str]


def hottest(command: list[str]) -> str:
    """The share and the reason code of the hottest region, if that was declined."""
    with tempfile.TemporaryDirectory() as folder:
        timed([*OUTBOARD, "--report", "report.json", "--", *command], {"OUTBOARD_CACHE_DIR": folder})
    region = json.loads((BUILT / "report.json").read_text())["regions"][0]
    return f"{region['share']:.0%}, `{region['reason_code']}`" if region["status"] == "declined" else ""


@cache
def write_inputs(script: str) -> None:
    subprocess.run(["/usr/bin/python3", JOBS / script], cwd=BUILT, check=True)


def chosen_jobs(is_chosen: Callable[[str], object]) -> list[PackagedJob]:
    """Also writes the inputs of those whose titles are chosen."""
    chosen = []
    for name, script in INPUTS.items():
        for job in tomllib.loads((JOBS / name).read_text())["job"]:
            if is_chosen(job["title"]):
                write_inputs(script)
                chosen.append(PackagedJob(job["title"], ["env", *SETTINGS, *shell(job["command"])]))
    return chosen


def table(options: argparse.Namespace, files: list[str]) -> Rows:
    titles = [job["title"] for name in files for job in tomllib.loads((JOBS / name).read_text())["job"]]
    yield ["Job", *COLUMNS, "Hottest loop, if declined"]
    results = []
    for job in chosen_jobs(lambda title: title in titles and re.search(options.only, title)):
        results.append(measure(job.command, options.runs, {}))
        yield [job.title, *results[-1].cells(), hottest(job.command)]
    if results:
        means = (statistics.geometric_mean(own.median(run) or 1 for own in results) for run in ["first", "later"])
        yield ["**Geometric mean**", "", *(f"**{mean:.2f}**" for mean in means), ""]


def solvers(options: argparse.Namespace) -> Rows:
    """Jobs for Debian's scientific solvers."""
    return table(options, ["solvers.toml"])


def packaged(options: argparse.Namespace) -> Rows:
    """Jobs for Debian's tools, and for the libraries of R, Octave and Python."""
    return table(options, ["libraries.toml", "tools.toml"])


def short_calls(options: argparse.Namespace) -> Rows:
    """What it costs to enter a short loop's kernel: a call's time beyond that of the loop rebuilt for AVX2."""
    yield ["Floats in the loop", "Alone", "With Outboard", "Rebuilt for AVX2", "Entry"]
    builds = {"baseline": [], "wide": ["-mavx2"]}
    for name, flags in builds.items():
        subprocess.run(["gcc", "-O3", *flags, "-s", "-o", BUILT / name, SOURCES / "short_calls.c"], check=True)
    for length in ["512", "1024", "4096"]:
        with tempfile.TemporaryDirectory() as folder:
            commands = [["./baseline", length], [*OUTBOARD, "--", "./baseline", length], ["./wide", length]]
            environment = {"OUTBOARD_CACHE_DIR": folder}
            rounds = [[timed(own, environment)[1] for own in commands] for _ in range(options.runs + 1)]
        alone, aided, wide = (statistics.median(float(run[at].split()[0]) for run in rounds[1:]) for at in range(3))
        yield [length, *(f"{nanoseconds:.0f} ns" for nanoseconds in [alone, aided, wide, aided - wide])]
