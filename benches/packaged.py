"""The speed of Debian's own programs."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from functools import cache

from harness import BUILT, COLUMNS, OUTBOARD, ROOT, SOURCES, Rows, measure, shell, timed

JOBS = ROOT / "benches/jobs"


def hottest(command: list[str]) -> str:
    """The share and the reason code of the hottest region, if that was declined."""
    with tempfile.TemporaryDirectory() as folder:
        timed([*OUTBOARD, "--report", "report.json", "--", *command], {"OUTBOARD_CACHE_DIR": folder})
    region = json.loads((BUILT / "report.json").read_text())["regions"][0]
    return f"{region['share']:.0%}, `{region['reason_code']}`" if region["status"] == "declined" else ""


@cache
def write_inputs() -> None:
    subprocess.run(["/usr/bin/python3", JOBS / "inputs.py"], cwd=BUILT, check=True)


def packaged_commands(is_chosen: Callable[[str], object]) -> dict[str, list[str]]:
    """Writes the jobs' inputs, and gives the chosen commands by their titles."""
    jobs = [job for job in tomllib.loads((JOBS / "jobs.toml").read_text())["job"] if is_chosen(job["title"])]
    if jobs:
        write_inputs()
    return {job["title"]: shell(job["command"]) for job in jobs}


def packaged(options: argparse.Namespace) -> Rows:
    """Jobs for Debian's own programs."""
    yield ["Job", *COLUMNS, "Hottest loop, if declined"]
    for title, command in packaged_commands(re.compile(options.only).search).items():
        yield [title, *measure(command, options.runs, {}).cells(), hottest(command)]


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
