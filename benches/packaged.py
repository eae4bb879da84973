"""The speed of Debian's own programs."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import tomllib

from harness import BUILT, OUTBOARD, ROOT, SOURCES, Rows, judged, measure, shell, timed

JOBS = ROOT / "benches/jobs"


def hottest(command: list[str]) -> str:
    """What the report says of the largest region that was left alone, if that is larger than any other."""
    with tempfile.TemporaryDirectory() as cache:
        timed([*OUTBOARD, "--report", "report.json", "--", *command], {"OUTBOARD_CACHE_DIR": cache})
    region = json.loads((BUILT / "report.json").read_text())["regions"][0]
    return f"{region['share']:.0%}: {region['reason']}" if region["status"] == "declined" else ""


def packaged(options: argparse.Namespace) -> Rows:
    yield ["Job", "Alone", "First run", "Second run", "Target, or why the hottest loop does not gain"]
    subprocess.run(["/usr/bin/python3", JOBS / "inputs.py"], cwd=BUILT, check=True)
    for job in tomllib.loads((JOBS / "jobs.toml").read_text())["job"]:
        if re.search(options.only, job["title"]):
            command = shell(job["command"])
            result = measure(command, options.runs, {})
            is_met = (result.median("second") or 0) >= job.get("target", 0)
            verdict = judged(str(job["target"]), is_met) if "target" in job else hottest(command)
            yield [job["title"], f"{result.alone:.1f} s", result.cell("first"), result.cell("second"), verdict]


def short_calls(options: argparse.Namespace) -> Rows:
    """An entry's cost is what a call takes beyond the same loop built for AVX2."""
    yield ["Floats in the loop", "Alone", "With Outboard", "Rebuilt for AVX2", "Entry"]
    builds = {"baseline": [], "wide": ["-mavx2"]}
    for name, flags in builds.items():
        subprocess.run(["gcc", "-O3", *flags, "-s", "-o", BUILT / name, SOURCES / "short_calls.c"], check=True)
    for length in ["512", "1024", "4096"]:
        with tempfile.TemporaryDirectory() as cache:
            commands = [["./baseline", length], [*OUTBOARD, "--", "./baseline", length], ["./wide", length]]
            environment = {"OUTBOARD_CACHE_DIR": cache}
            rounds = [[timed(own, environment)[1] for own in commands] for _ in range(options.runs + 1)]
        alone, aided, wide = (statistics.median(float(run[at].split()[0]) for run in rounds[1:]) for at in range(3))
        entry = judged(f"{aided - wide:.0f} ns", aided - wide < 20)
        yield [length, f"{alone:.0f} ns", f"{aided:.0f} ns", f"{wide:.0f} ns", entry]
