"""Cycles and resources of generated hardware, beside Courier-FPGA's."""

import argparse
import json
import os
import re
import subprocess
import sys
from typing import Any

from calls import HD, opencv_program
from harness import BUILT, OUTBOARD, ROOT, Rows, judged, timed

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
    outboard("trace", "-o", "app.flow", *command)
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


def hardware(_: argparse.Namespace) -> Rows:
    yield ["Part", "Bits in", "Bits out", "Cycles", "LUTs", "Flip-flops", "DSPs", "Block RAMs", "Target", "The paper"]
    vision, pixels = opencv_program("vision"), 1920 * 1080
    hog, harris = [vision, "5", *HD, "hog"], [vision, "4", "1920", "1080", "harris"]
    trace(hog, "cv::cvtColor", HOG_TASKS, [0, 2])
    found = modules(hog)
    trace(harris, "cv::cornerHarris", [0, 1, 2], [0, 2])
    board = [4 * pixels, 53200, 220, 280]
    parts = [
        ("HOG task 0", [950_000, 1574, 9, 3], "950,000 cycles, and the paper's area", "4,654,817; 1,574, 9, 3"),
        ("HOG task 2", [950_000, 2500, 14, 280], "950,000 cycles, 2,500 LUTs, 14 DSPs", "5,567,778; 4,224, 14, 0"),
        ("`cornerHarris`, 1920×1080", board, "4 cycles a pixel, and it fits", "About 1 a pixel"),
        ("`convertScaleAbs`, 1920×1080", board, "The same", "About 1 a pixel"),
    ]
    for (name, limits, target, paper), module in zip(parts, found + modules(harris), strict=True):
        widths = [", ".join(map(str, module[side])) for side in ["input_bits", "output_bits"]]
        counts = [f"{module[key]:,}" for key in ["cycles", "luts", "flip_flops", "dsps", "block_rams"]]
        limited = zip(["cycles", "luts", "dsps", "block_rams"], limits, strict=True)
        yield [name, *widths, *counts, judged(target, all(module[key] <= most for key, most in limited)), paper]


def stages(_: argparse.Namespace) -> Rows:
    yield ["Overlap", "Predicted frame", "From cycles and measured stages", "Apart by (15% or less)", "Fmax (100 MHz)"]
    video = opencv_program("video")
    timed([video, "24", *HD, "make"], {})
    command = ["sh", "-c", f"{video} 24 1280 720 hog && cksum output.avi"]
    trace(command, "cv::cvtColor", HOG_TASKS, [0, 2])
    pipeline = simulated(command)["pipeline"]
    plan = outboard("synth", "app.flow", "--board", "zedboard", "--plan", "-o", "hardware")
    predicted, built = float(re.findall(r"Predicted: ([\d.]+) ms", plan)[0]), 1e3 * pipeline["frame_seconds"]
    trace(command, "cv::cvtColor", HOG_TASKS, [0])
    outboard("synth", "app.flow", "--board", "versa-ecp5", "-o", "hardware")
    fmax, gap = load("hardware/resources.json")["fmax_megahertz"], abs(predicted / built - 1)
    times = [f"{pipeline['overlap_seconds']:.2f} s", f"{predicted:.1f} ms", f"{built:.1f} ms"]
    yield [*times, judged(f"{gap:.0%}", gap <= 0.15), judged(f"{fmax:.0f} MHz", fmax >= 100)]
