"""The speed of programs that spend their time in OpenCV."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import tomllib
from itertools import accumulate
from pathlib import Path

from harness import BUILT, OUTBOARD, SOURCES, Rows, measure, timed

OPENCV = ["-I/usr/include/opencv4", "-Wl,--as-needed", "-lopencv_core", "-lopencv_imgproc", "-lopencv_videoio"]
HD = ["1280", "720"]
THREADS = 2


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
    with tempfile.TemporaryDirectory() as cache:
        timed(
            [*launcher, "/usr/bin/time", "--format", "%M", "--output", "peak", *command], {"OUTBOARD_CACHE_DIR": cache}
        )
    return int((BUILT / "peak").read_text()) / 1024


def opencv(options: argparse.Namespace) -> Rows:
    yield ["Program", "Alone", "First run", "Second run", "Target", "Peak memory, alone and with Outboard"]
    vision, video = opencv_program("vision"), opencv_program("video")
    timed([video, "150", *HD, "make"], {})
    for title, target, command in [
        ("HOG, Mats reused", 3, [vision, "550", *HD, "hog"]),
        ("HOG, Mats inside the loop", 8, [vision, "450", *HD, "hog-local"]),
        ("Harris, 1920×1080", 3, [vision, "130", "1920", "1080", "harris"]),
        ("Video in, HOG, XVID out", 1.7, ["sh", "-c", f"{video} 150 1280 720 hog && cksum output.avi"]),
        ("Video in, three serial calls", 1.6, [video, "100", *HD, "serial"]),
        ("HOG from Python", 1.5, ["/usr/bin/python3", str(SOURCES / "hog.py"), "280", *HD]),
    ]:
        if not re.search(options.only, title):
            continue
        peers: dict[str, list[str] | None] = {}
        if "serial" in command:
            timed([OUTBOARD[0], "trace", "-o", "serial.flow", *command], {"OUTBOARD_CACHE_DIR": str(BUILT / "cache")})
            Path(BUILT, "paper.flow").write_text(papers_stages(Path(BUILT, "serial.flow").read_text()))
            peers["paper"] = [*OUTBOARD, "--no-cache", "--flow", "paper.flow", *command]
        result = measure(command, options.runs, peers)
        goal = f"{target}" + (", missed" if statistics.median(result.ratios["second"]) < target else "")
        memory = " and ".join(f"{peak_megabytes(launcher, command):.0f}" for launcher in [[], OUTBOARD]) + " MB"
        yield [title, f"{result.alone:.1f} s", result.cell("first"), result.cell("second"), goal, memory]
        if peers:
            if not result.median("paper"):
                sys.exit("the paper's stages give another output")
            yield ["The same, with the paper's stages", "", "", result.cell("paper"), "", ""]
