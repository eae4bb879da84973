"""Cycles and resources of generated hardware, beside Courier-FPGA's."""

import argparse
import json
import os
import re
import subprocess
import sys
from typing import Any

from calls import FULL_HD, HD, frame, opencv_program
from harness import BUILT, OUTBOARD, ROOT, Rows, timed

SETTINGS = {"OUTBOARD_CACHE_DIR": str(BUILT / "cache"), "PATH": f"{os.environ['PATH']}:{ROOT / 'target/tools/bin'}"}
HOG_TASKS = [0, 0, 0, 1, 2, 2, 2, 2, 2, 3]

Json = dict[str, Any]


def outboard(*arguments: str) -> str:
    line = [OUTBOARD[0], *arguments]
    done = subprocess.run(line, env=os.environ | SETTINGS, cwd=BUILT, capture_output=True, text=True, check=False)
    return sys.exit(done.stderr) if done.returncode else done.stdout


def load(path: str) -> Json:
    found: Json = json.loads((BUILT / path).read_text())
    return found


def trace(command: list[str], first: str, tasks: list[int], on_fpga: list[int]) -> None:
    """Writes `app.flow`, in which the calls from `first` on have these tasks as their stages."""
    # The runs are short. Unless they wait for the worker, they can end before it has found the chains.
    timed([OUTBOARD[0], "trace", "-o", "app.flow", *command], SETTINGS | {"OUTBOARD_PATIENT": "1"})
    calls = (BUILT / "app.flow").read_text().split("[[calls]]")
    start = next(at for at, call in enumerate(calls) if f'"{first}"' in call)
    for at, task in enumerate(tasks, start):
        place = "fpga" if task in on_fpga else "original"
        calls[at] = calls[at].replace('run = "auto"', f'run = "{place}"\nstage = {task + 1}', 1)
    (BUILT / "app.flow").write_text("[[calls]]".join(calls))


def simulated(command: list[str]) -> Json:
    aided = timed([*OUTBOARD, "--flow", "app.flow", "--report", "report.json", *command], SETTINGS)
    if aided[1] != timed(command, {})[1]:
        sys.exit(f"{command}: the output differs")
    return load("report.json")


def modules(command: list[str]) -> list[Json]:
    """Yosys's rows, with the cycles that the simulator has counted."""
    regions = [region for region in simulated(command)["regions"] if region.get("engine") == "fpga"]
    outboard("synth", "app.flow", "--board", "zedboard", "-o", "hardware")
    pairs = zip(load("hardware/resources.json")["modules"], sorted(regions, key=lambda own: own["where"]), strict=True)
    return [module | {"cycles": region["cycles"] // region["launches"]} for module, region in pairs]


def hardware(options: argparse.Namespace) -> Rows:
    """Simulated cycles and Yosys's resources for OpenCV calls, beside those that the Courier-FPGA paper gives."""
    yield ["Part", "Cycles", "LUTs", "DSPs", "Block RAMs", "Courier-FPGA"]
    vision = opencv_program("vision")
    hog, harris = [vision, "5", *frame(HD, options), "hog"], [vision, "4", *frame(FULL_HD, options), "harris"]
    trace(hog, "cv::cvtColor", HOG_TASKS, [0, 2])
    found = modules(hog)
    trace(harris, "cv::cornerHarris", [0, 1, 2], [0, 2])
    paper = {
        "HOG task 0, 1280×720": "4,654,817 cycles, 1,574 LUTs, 9 DSPs, 3 block RAMs",
        "HOG task 2, 1280×720": "5,567,778 cycles, 4,224 LUTs, 14 DSPs, no block RAM",
        "`cornerHarris`, 1920×1080": "About one cycle a pixel",
        "`convertScaleAbs`, 1920×1080": "About one cycle a pixel",
    }
    for name, module in zip(paper, found + modules(harris), strict=True):
        yield [name, *(f"{module[key]:,}" for key in ["cycles", "luts", "dsps", "block_rams"]), paper[name]]


def stages(_: argparse.Namespace) -> Rows:
    """HOG on a video with two of its four stages in simulated hardware, beside what the planner predicts."""
    yield ["Overlap", "Predicted frame", "From cycles and measured stages", "Apart by", "Fmax on the ECP5"]
    video = opencv_program("video")
    timed([video, "24", *HD, "make"], {})
    command = ["sh", "-c", f"{video} 24 1280 720 hog && cksum output.avi"]
    trace(command, "cv::cvtColor", HOG_TASKS, [0, 2])
    pipeline = simulated(command)["pipeline"]
    plan = outboard("synth", "app.flow", "--board", "zedboard", "--plan", "-o", "hardware")
    predicted, built = float(re.findall(r"Predicted: ([\d.]+) ms", plan)[0]), 1e3 * pipeline["frame_seconds"]
    trace(command, "cv::cvtColor", HOG_TASKS, [0])
    outboard("synth", "app.flow", "--board", "versa-ecp5", "-o", "hardware")
    fmax, error = load("hardware/resources.json")["fmax_megahertz"], abs(predicted / built - 1)
    times = [f"{pipeline['overlap_seconds']:.2f} s", f"{predicted:.1f} ms", f"{built:.1f} ms"]
    yield [*times, f"{error:.0%}", f"{fmax:.0f} MHz"]
