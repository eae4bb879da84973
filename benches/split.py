"""LeNet's dense layer on the FPGA, and what its serial link costs. All of it is simulated.

"The paper" is one that splits LeNet between a GPU and an FPGA, with a UART between them.
"""

import argparse
import re
import subprocess
from functools import cache
from typing import Any

from hardware import load, outboard
from harness import BUILT, ROOT, Rows
from networks import DIGITS, LENET, PEERS, duration, infer

FIXED = ["--precision", "fix16", "--calibrate", str(DIGITS)]
PAYLOAD_BITS = 10 * 2 * (64 + 10)
# A slow line gets a slower clock, or its simulation would take minutes. That can only add to its time.
MOST_CYCLES_PER_BIT = 500


def on_fpga(report: dict[str, Any]) -> dict[str, Any]:
    region: dict[str, Any] = next(region for region in report["regions"] if region["engine"] == "fpga")
    return region


def dense(_: argparse.Namespace) -> Rows:
    """The cycles of a dense layer with ten outputs, from start to done."""
    yield ["Inputs", "Cycles", "At 100 MHz", "The paper"]
    for inputs, paper in [(16, "0.73 ms"), (32, "1.0 ms"), (64, "1.06 ms")]:
        subprocess.run([*PEERS, "dense", str(inputs), str(BUILT)], check=True)
        region = on_fpga(infer(BUILT / "dense.onnx", BUILT / "dense.npy", ["--place=fpga", "--precision=fix16"]))
        cycles = region["cycles"] // region["launches"]
        yield [str(inputs), str(cycles), f"{cycles / 100:.2f} µs", paper]


@cache
def summary(board: str) -> dict[str, Any]:
    outboard("synth", str(LENET), "--board", board, "-o", board)
    return load(f"{board}/resources.json")


def boards(_: argparse.Namespace) -> Rows:
    """The resources of LeNet's dense layer with its serial link, by Yosys and nextpnr."""
    yield ["Board", "LUTs", "Flip-flops", "DSPs", "Block RAMs", "Fmax"]
    for found in map(summary, ["nexys-a7-100t", "versa-ecp5"]):
        counts = [f"{count:,} of {found['budget'][name]:,}" for name, count in found["total"].items()]
        fmax = found["fmax_megahertz"]
        yield [found["board"], *counts, f"{fmax:.0f} MHz" if fmax else "Not routed"]


@cache
def link_seconds(baud: int) -> float:
    """From the first start bit of an image to the last stop bit of its answer, as the board's own clock counts it."""
    summary("nexys-a7-100t")
    hertz, folder = min(100_000_000, MOST_CYCLES_PER_BIT * baud), BUILT / "nexys-a7-100t/rtl"
    top = (folder / "outboard_top.v").read_text()
    (folder / "outboard_top.v").write_text(re.sub(r"CLOCK\(\d+\), .BAUD\(\d+", f"CLOCK({hertz}), .BAUD({baud}", top))
    build = ["verilator", "--cc", "--exe", "--build", "-O3", "--prefix", "Vdesign", "-y", ".", "outboard_top.v"]
    subprocess.run([*build, ROOT / "tests/hardware/board.cpp"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    line, images, totals = [str(folder / "obj_dir/Vdesign"), str(hertz / baud), "0", "1", "0"], DIGITS.read_bytes(), [0]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as board:
        assert board.stdin and board.stdout
        link = f"uart:{board.stdout.readline().strip()}@{baud}"
        # Both runs load the weights, so their difference is ten images.
        for count in [1, 11]:
            (BUILT / "few.idx").write_bytes(images[:4] + count.to_bytes(4) + images[8 : 16 + 28 * 28 * count])
            infer(LENET, BUILT / "few.idx", [*FIXED, "--place=Gemm=fpga", "--link", link])
            board.stdin.write("\n")
            totals.append(int(board.stdout.readline().split()[0]))
    return (totals[2] - 2 * totals[1]) / 10 / hertz


def uart(_: argparse.Namespace) -> Rows:
    """The time of one image's 64 inputs and 10 outputs on the serial link, simulated bit by bit."""
    yield ["Baud", "Link and dense layer", "The payload alone"]
    for baud in [2400, 19_200, 115_200, 3_000_000]:
        yield [f"{baud:,}", *(f"{1e3 * seconds:.3g} ms" for seconds in [link_seconds(baud), PAYLOAD_BITS / baud])]


def end_to_end(_: argparse.Namespace) -> Rows:
    """The time for one image, as the sum of the engines' times, beside the paper's Table IV."""
    yield ["Engines", "Time for one image", "The paper"]
    digits = ROOT / "examples/lenet/digits.idx.gz"

    def latency(options: list[str]) -> float:
        report = infer(LENET, digits, ["--batch=1", *options])
        seconds: float = sum(engine["busy_seconds"] for engine in report["engines"]) / report["inputs"]
        return seconds

    split = latency([*FIXED, "--place=Conv=gpu,Gemm=fpga"])
    yield ["OpenCL alone, float", duration(latency(["--place=gpu"])), "4.0 ms"]
    yield ["OpenCL and FPGA, without the link", duration(split), "3.1 ms"]
    yield ["The same, with the link at 3 Mbaud", duration(split + link_seconds(3_000_000)), ""]
    yield ["The same, with the link at 19,200 baud", duration(split + link_seconds(19_200)), "41.6 ms"]
