"""Neural networks, beside onnxruntime. Each figure is the median of runs that alternate between the two."""

import argparse
import json
import os
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

from harness import BUILT, OUTBOARD, PEERS_PYTHON, ROOT, Rows

DATA, LENET = ROOT / "target/networks", ROOT / "examples/lenet/lenet.onnx"
DIGITS, LABELS = DATA / "t10k-images-idx3-ubyte", DATA / "t10k-labels-idx1-ubyte"
PEERS = [PEERS_PYTHON, str(ROOT / "benches/peers.py")]
OUTPUTS = BUILT / "outputs.npy"
PLACEMENTS = {
    "CPU, float": [],
    "CPU, fix16": ["--precision", "fix16"],
    "OpenCL alone, float": ["--place", "gpu"],
    "Convolutions on OpenCL, fix16": ["--place", "Conv=gpu", "--precision", "fix16"],
    "The same, and the dense layer in Verilog": ["--place", "Conv=gpu,Gemm=fpga", "--precision", "fix16"],
}


def infer(model: Path, inputs: Path, options: list[str]) -> dict[str, Any]:
    line = [OUTBOARD[0], "infer", str(model), str(inputs), "--threads", "2", "--quiet", "-o", str(OUTPUTS), *options]
    settings = os.environ | {"OUTBOARD_CACHE_DIR": str(BUILT / "cache")}
    subprocess.run([*line, "--report", "report.json"], env=settings, cwd=BUILT, check=True, stdout=subprocess.DEVNULL)
    report: dict[str, Any] = json.loads((BUILT / "report.json").read_text())
    return report


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def networks(options: argparse.Namespace) -> Rows:
    """LeNet and ResNet-18, beside onnxruntime."""
    yield ["Network", "Batch", "Outboard", "onnxruntime", "Speed-up", "Greatest difference"]
    if not (DATA / "noise.npy").exists():
        subprocess.run([*PEERS, "export", str(DATA)], check=True, stdout=subprocess.DEVNULL)
    for name, model, inputs, batch in [
        ("LeNet", LENET, DIGITS, "1"),
        ("LeNet", LENET, DIGITS, "256"),
        ("ResNet-18", DATA / "resnet18.onnx", DATA / "noise.npy", "1"),
    ]:
        if not re.search(options.only, name):
            continue
        runs: list[list[float]] = []
        for _ in range(options.runs):
            report = infer(model, inputs, ["--batch", batch])
            said = subprocess.check_output([*PEERS, "run", str(model), str(inputs), batch, str(OUTPUTS)])
            runs.append([report["seconds"] / report["inputs"], *map(float, said.split())])
        times = [duration(statistics.median(run[side] for run in runs)) for side in [0, 1]]
        ratios = [peer / own for own, peer, _ in runs]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
        yield [name, batch, *times, ratio, f"{max(run[2] for run in runs):.1e}"]


def digits(_: argparse.Namespace) -> Rows:
    """LeNet's accuracy on MNIST's 10,000 test digits, in floats and in fixed point, on each engine."""
    yield ["Placement", "Accuracy", "Predictions changed", "Time for each digit", "Energy, estimated"]
    for name, options in PLACEMENTS.items():
        report = infer(LENET, DIGITS, ["--labels", str(LABELS), *options])
        label = " (simulated)" if any(engine["simulated"] for engine in report["engines"]) else ""
        changed = str(report.get("fixed_point", {}).get("changed_predictions", "–"))
        time, energy = duration(report["seconds"] / report["inputs"]), report["estimated_joules_per_input"]
        yield [name, f"{report['accuracy']:.2%}", changed, time + label, f"{energy * 1e3:.2f} mJ"]
