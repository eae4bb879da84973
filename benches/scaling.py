"""Whether time and memory grow no faster than the work: a loop, a video and a model, at ten times the usual size."""

import argparse
import gzip
import json
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from calls import HD, opencv_program
from harness import BUILT, OUTBOARD, ROOT, Rows, programs, timed

GROWTH = 10
LENET = ROOT / "examples/lenet"
REPORT = ["--quiet", "--report", "scaling.json"]

# Makes the input for a multiple of the usual size, and gives Outboard's arguments and what they must print.
Workload = Callable[[int], tuple[list[str], bytes | None]]


def program(command: list[str]) -> tuple[list[str], bytes]:
    return ["run", *REPORT, "--", *command], timed(command, {})[1]


def loop(growth: int) -> tuple[list[str], bytes]:
    """The plate has `growth` times as many cells."""
    executable, side, steps = programs("suite", "^jacobi2d$")[0].usual_command()
    return program([executable, str(round(int(side) * growth**0.5)), steps])


def video(growth: int) -> tuple[list[str], bytes]:
    command = [opencv_program("video"), str(150 * growth), *HD]
    timed([*command, "make"], {})
    return program([*command, "hog"])


def model(growth: int) -> tuple[list[str], None]:
    """The example's digits, repeated to the 10,000 of MNIST's test set or a multiple of that."""
    digits = gzip.decompress((LENET / "digits.idx.gz").read_bytes())
    magic, count, rows, columns = struct.unpack_from(">4I", digits)
    copies = 10_000 * growth // count
    (BUILT / "many.idx").write_bytes(struct.pack(">4I", magic, count * copies, rows, columns) + digits[16:] * copies)
    return ["infer", str(LENET / "lenet.onnx"), "many.idx", "-o", "many.npy", *REPORT], None


def cost(workload: Workload, growth: int, runs: int) -> tuple[float, float]:
    """The median seconds and peak megabytes of runs with a full cache. The peak is that of the largest process."""
    arguments, expected = workload(growth)
    costs = []
    with tempfile.TemporaryDirectory() as cache:
        peak = Path(cache, "peak")
        command = ["/usr/bin/time", "--format", "%M", "--output", str(peak), OUTBOARD[0], *arguments]
        for _ in range(1 + runs):
            output = timed(command, {"OUTBOARD_CACHE_DIR": cache})[1]
            report = json.loads((BUILT / "scaling.json").read_text())
            is_accelerated = any(region["status"] == "accelerated" for region in report["regions"])
            if output != (expected or b"\0") or not is_accelerated:
                sys.exit(f"{subprocess.list2cmdline(arguments)}: it failed, differed, or was not accelerated")
            costs.append((report["seconds"], int(peak.read_text()) / 1024))
    return statistics.median(own[0] for own in costs[1:]), statistics.median(own[1] for own in costs[1:])


def scaling(options: argparse.Namespace) -> Rows:
    """Time and peak memory at ten times the usual size."""
    yield [f"{GROWTH} times as many", "Time", "Ratio", "Peak memory", "Ratio"]
    workloads: dict[str, Workload] = {
        "Cells in jacobi2d": loop,
        "Frames in the HOG video": video,
        "Digits for LeNet": model,
    }
    for title, workload in workloads.items():
        if re.search(options.only, title):
            (time, memory), (more_time, more_memory) = (cost(workload, size, options.runs) for size in [1, GROWTH])
            slower, larger = more_time / time, more_memory / memory
            yield [
                title,
                f"{time:.2f} to {more_time:.2f} s",
                f"{slower:.1f}",
                f"{memory:.0f} to {more_memory:.0f} MB",
                f"{larger:.1f}",
            ]
