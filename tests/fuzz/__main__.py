"""Builds random nests with each compiler and level, and compares their plain and accelerated runs."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from random import Random

from nests import Generator, Program, driver_flags, nest_source, smaller

DRIVER = str(Path(__file__).resolve().with_name("driver.c"))
FAILURES = Path(__file__).resolve().parents[2] / "target/fuzz"
AVX2 = ["-O2 -mavx2", "-O3 -mavx2 -mfma"] if " avx2 " in Path("/proc/cpuinfo").read_text() else []
LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O3", "-O3", "-Os", *AVX2]

MARKS = {
    "followed a pointer": "Follow(",
    "gathered": "gather.",
    "could escape": "escape(",
    "had a short entry": "short calls",
}
ABILITIES: Counter[str] = Counter()
DIFFERENT, ACCELERATED = "DIFFERENT", "accelerated"


def trial(outboard: str, program: Program, build: list[str], keep: Path) -> str:
    """`DIFFERENT`, `ACCELERATED`, or why the nest was declined. A failure's files go to `keep`."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "nest.f90" if program.fortran else "nest.c")
        source.write_text(nest_source(program))
        lax = "-ffree-line-length-none" if program.fortran else "-w"
        link = ["gcc", "-O1", "-s", *driver_flags(program), DRIVER, "nest.o", "-lm"]
        for command in [[*build, lax, "-fwrapv", "-c", source.name], link]:
            subprocess.run(command, cwd=folder, check=True)
        settings = {"OUTBOARD_CACHE_DIR": folder, "OUTBOARD_PATIENT": "1", "OUTBOARD_LEAST_WORK": "0"}
        settings["OUTBOARD_DUMP"] = folder
        if program.nest.last == "100 * n":
            del settings["OUTBOARD_LEAST_WORK"]
        plain, aided = (
            subprocess.run([*launcher, "./a.out"], cwd=folder, env=os.environ | settings, capture_output=True)
            for launcher in [[], [outboard, "run", "--threads", "2", "--report", "report.json", "--"]]
        )
        regions = json.loads(Path(folder, "report.json").read_text())["regions"]
        reasons = [str(region["reason"]) for region in regions if "reason" in region]
        if (plain.returncode, plain.stdout) != (aided.returncode, aided.stdout) or any("a bug" in r for r in reasons):
            Path(folder, "outputs.txt").write_text(f"{plain}\n{aided}\n")
            shutil.rmtree(keep, ignore_errors=True)
            shutil.copytree(folder, keep)
            return DIFFERENT
        places = [region["where"] for region in regions if "launches" in region]
        dumps = "".join(path.read_text() for place in places for path in Path(folder).glob(f"{place}.*"))
        ABILITIES.update(name for name, mark in MARKS.items() if mark in dumps)
    return ACCELERATED if any("launches" in region for region in regions) else [*reasons, "never hot"][0]


def shrink(outboard: str, program: Program, build: list[str], keep: Path) -> Program:
    for nest in smaller(program.nest):
        if trial(outboard, replace(program, nest=nest), build, keep) == DIFFERENT:
            return shrink(outboard, replace(program, nest=nest), build, keep)
    return program


def fuzz(outboard: str, seed: int) -> str:
    program, random = Generator(seed).program(), Random(seed)
    compiler = "gfortran" if program.fortran else random.choice(["gcc", "clang-19"])
    build = [compiler, *random.choice(LEVELS).split()]
    keep = FAILURES / str(seed)
    outcome = trial(outboard, program, build, keep)
    if outcome == DIFFERENT:
        least = shrink(outboard, program, build, keep)
        print(f"seed {seed}: {' '.join(build + driver_flags(least))}\n{nest_source(least)}See {keep}\n", flush=True)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outboard", required=True, type=os.path.abspath, help="the executable to test")
    parser.add_argument("--programs", required=True, type=int, help="how many programs to try")
    parser.add_argument("--seed", default=0, type=int, help="the first program's seed")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.programs)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = Counter(pool.map(lambda seed: fuzz(options.outboard, seed), seeds))
    for outcome, count in outcomes.most_common():
        print(f"{count:6}  {outcome}")
    print("Of those accelerated,", ", ".join(f"{ABILITIES[name]} {name}" for name in MARKS))
    print(f"{len(seeds) - outcomes[DIFFERENT]} passed, {outcomes[DIFFERENT]} failed")
    if outcomes[DIFFERENT] or 2 * outcomes[ACCELERATED] < len(seeds):
        sys.exit("Every program must match, and at least half must be accelerated.")


main()
