"""The speed of programs that spend their time in OpenCV."""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
from functools import cache
from itertools import accumulate
from pathlib import Path

from harness import BUILT, COLUMNS, OUTBOARD, SOURCES, Rows, measure, shell, timed

OPENCV = ["-I/usr/include/opencv4", "-Wl,--as-needed", "-lopencv_core", "-lopencv_imgproc", "-lopencv_videoio"]
HD, FULL_HD = ["1280", "720"], ["1920", "1080"]
# For `--small`. With fewer pixels, no call is slow enough to get a stage of its own.
SMALL = ["480", "270"]
THREADS = 2


@cache
def opencv_program(name: str) -> str:
    subprocess.run(["g++", "-O2", "-s", "-o", BUILT / name, SOURCES / f"{name}.cpp", *OPENCV], check=True)
    return str(BUILT / name)


def papers_stages(flow: str) -> str:
    """Courier's rule: one stage more than threads, each ending at the call nearest to its share of the total time."""
    times = [call["milliseconds"] for call in tomllib.loads(flow)["calls"] if "stage" in call]
    ends = list(accumulate(times))
    shares = (ends[-1] * part / (THREADS + 1) for part in range(1, THREADS + 1))
    cuts = {min(range(len(ends)), key=lambda at: abs(ends[at] - share)) for share in shares}
    stages = (1 + sum(cut < at for cut in cuts) for at in range(len(times)))
    flow = re.sub(r"(?m)^stage = \d+", lambda _: f"stage = {next(stages)}", flow)
    return re.sub(r"(?m)^frames_in_flight = \d+", f"frames_in_flight = {THREADS + 1}", flow)


def peak_megabytes(launcher: list[str], command: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        line = [*launcher, "/usr/bin/time", "--format", "%M", "--output", "peak", *command]
        timed(line, {"OUTBOARD_CACHE_DIR": folder})
    return int((BUILT / "peak").read_text()) / 1024


def frame(size: list[str], options: argparse.Namespace) -> list[str]:
    return SMALL if options.small else size


def workloads(options: argparse.Namespace) -> dict[str, list[str]]:
    """Builds the programs, makes their video, and gives the commands by their titles."""
    vision, video = opencv_program("vision"), opencv_program("video")
    hd, full_hd = frame(HD, options), frame(FULL_HD, options)
    timed([video, "150", *hd, "make"], {})
    commands = {
        "HOG, Mats reused": [vision, "550", *hd, "hog"],
        "HOG, Mats inside the loop": [vision, "450", *hd, "hog-local"],
        "Harris, 1920×1080": [vision, "130", *full_hd, "harris"],
        "Video in, HOG, XVID out": shell(f"{shlex.join([video, '150', *hd, 'hog'])} && cksum output.avi"),
        "Video in, three serial calls": [video, "100", *hd, "serial"],
        "HOG from Python": ["/usr/bin/python3", str(SOURCES / "hog.py"), "280", *hd],
    }
    return {title: command for title, command in commands.items() if re.search(options.only, title)}


def opencv(options: argparse.Namespace) -> Rows:
    """OpenCV programs. One pipeline also runs with the stages that Courier-FPGA's rule gives it."""
    yield ["Program", *COLUMNS, "Courier's stages"]
    for title, command in workloads(options).items():
        peers: dict[str, list[str] | None] = {}
        if "serial" in command:
            timed([OUTBOARD[0], "trace", "-o", "serial.flow", *command], {"OUTBOARD_CACHE_DIR": str(BUILT / "cache")})
            Path(BUILT, "paper.flow").write_text(papers_stages(Path(BUILT, "serial.flow").read_text()))
            peers["paper"] = [*OUTBOARD, "--no-cache", "--flow", "paper.flow", *command]
        result = measure(command, options.runs, peers)
        if peers and not result.median("paper"):
            sys.exit("the paper's stages give another output")
        yield [title, *result.cells(), result.cell("paper")]


def opencv_memory(options: argparse.Namespace) -> Rows:
    """The peak memory of the OpenCV programs."""
    yield ["Program", "Alone", "With Outboard"]
    for title, command in workloads(options).items():
        yield [title, *(f"{peak_megabytes(launcher, command):.0f} MB" for launcher in [[], OUTBOARD])]
