"""The speed of links, servers and the choice between engines. All data stays on this machine."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness import BUILT, OUTBOARD, ROOT, SOURCES, Rows, timed

LINKS = {"Shared memory": "shm", "TCP": "tcp", "MPI": "mpi"}
SETTINGS = {"OUTBOARD_CACHE_DIR": str(BUILT / "cache"), "XDG_CONFIG_HOME": str(BUILT / "config")}
# mpirun listens on every interface, so it gets a network of its own.
MPIRUN = [
    *["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"],
    *["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader"],
]
# BAAR's rule sends the hot nest away, and leaves the loops that fill its arrays.
BY_SCORE, ALWAYS = ["--threshold", "10"], ["--engine", "remote"]

Report = dict[str, Any]


def built(name: str) -> str:
    subprocess.run(["gcc", "-O2", "-s", "-o", BUILT / name, SOURCES / f"{name}.c"], check=True)
    return str(BUILT / name)


def example(crate: str, name: str) -> str:
    subprocess.run(["cargo", "build", "-q", "--release", "--locked", "-p", crate, "--example", name], check=True)
    return str(ROOT / "target/release/examples" / name)


@contextmanager
def server(link: str) -> Iterator[str]:
    """Gives its address."""
    listen = f"shm:bench-{os.getpid()}" if link == "shm" else "127.0.0.1:0"
    line = [OUTBOARD[0], "serve", "--listen", listen]
    with subprocess.Popen(line, env=os.environ | SETTINGS, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(said.split()[-1] for said in process.stderr or [] if "serving on" in said)
        finally:
            process.kill()


class Runner:
    """Runs one command in several ways, and checks each output against the plain run's."""

    def __init__(self, command: list[str], settings: dict[str, str] | None = None) -> None:
        self.command, self.settings = command, SETTINGS | (settings or {})
        self.alone, self.expected = timed(command, {})

    def run(self, options: list[str], before: list[str] | None = None, after: list[str] | None = None) -> Report:
        line = [*(before or []), *OUTBOARD, *options, "--report", "report.json", "--", *self.command, *(after or [])]
        output = timed(line, self.settings)[1]
        if output != self.expected:
            sys.exit(f"{line}: the output differs. It is {output!r}, and alone {self.expected!r}")
        report: Report = json.loads((BUILT / "report.json").read_text())
        return report

    def over(self, link: str, options: list[str], ranks: int = 1) -> Report:
        if link == "mpi":
            threads = ["--threads", "1"] if ranks > 1 else []
            servers = [":", "-n", str(ranks), OUTBOARD[0], "serve", "--listen", "mpi", *threads]
            return self.run([*options, *threads, "--server", "mpi"], [*MPIRUN, "-n", "1"], servers)
        with server(link) as address:
            return self.run([*options, "--server", address])


def remote_share(report: Report) -> Report:
    region: Report = max(report["regions"], key=lambda region: region.get("launches", 0))
    if region.get("engine") != "remote":
        sys.exit(f"the server did not get the work: {report}")
    remote: Report = next(share for share in region["choice"]["engines"] if share["engine"] == "remote")
    return region | remote


def servers(options: argparse.Namespace) -> Rows:
    """BAAR's experiment: 10,000 steps of Jacobi's method, sent to a server over each link."""
    yield ["Plate", "Link", "Speed-up", "Share of the time in transfer"]
    program, steps = built("jacobi2d"), "1500" if options.small else "10000"
    for size in ["1000", *(["2000", "4000"] if options.long else [])]:
        brief, runner = Runner([program, size, "100"], {"OUTBOARD_PATIENT": "1"}), Runner([program, size, steps])
        # These two runs fill the cache.
        brief.run([])
        brief.over("shm", BY_SCORE)
        rounds = [
            (runner.run([]), [runner.over(link, BY_SCORE) for link in LINKS.values()]) for _ in range(options.runs)
        ]
        local = statistics.median(here["seconds"] for here, _ in rounds)
        yield [f"{size}²", "No server", f"{runner.alone / local:.1f}", ""]
        for at, name in enumerate(LINKS):
            reports = sorted((there[at] for _, there in rounds), key=lambda report: report["seconds"])
            median = reports[len(reports) // 2]
            whole, transfer = median["seconds"], remote_share(median)["transfer_seconds"]
            yield [f"{size}²", name, f"{runner.alone / whole:.1f}", f"{transfer / whole:.1%}"]


def links(options: argparse.Namespace) -> Rows:
    """Each link's throughput and latency, beside those of the bare transport."""
    yield ["Link", "Bulk, bare", "Bulk", "Ratio", "Ping-pong", "Call", "Ratio"]
    program, bare, patient = built("repeated"), example("outboard-transport", "bare"), {"OUTBOARD_PATIENT": "1"}
    bulk = Runner([program, "2900", "40", "shift"], patient)
    empty = Runner([program, "600", "100000", "mix"], patient | {"OUTBOARD_LEAST_WORK": "0"})
    for name, link in LINKS.items():
        rounds: list[list[float]] = []
        for _ in range(options.runs):
            line = [*MPIRUN, "-n", "2", bare, link] if link == "mpi" else [bare, link]
            rate, ping = map(float, subprocess.run(line, capture_output=True, check=True).stdout.split())
            moved, calls = remote_share(bulk.over(link, ALWAYS)), remote_share(empty.over(link, ALWAYS))
            own_rate, call = (
                moved["bytes_moved"] / moved["transfer_seconds"],
                calls["transfer_seconds"] / calls["launches"],
            )
            rounds.append([rate / 1e9, own_rate / 1e9, own_rate / rate, ping * 1e6, call * 1e6, call / ping])
        rate, own_rate, share, ping, call, excess = map(statistics.median, zip(*rounds, strict=True))
        rates = [f"{rate:.1f} GB/s", f"{own_rate:.1f} GB/s", f"{share:.2f}"]
        yield [name, *rates, f"{ping:.1f} µs", f"{call:.1f} µs", f"{excess:.2f}"]


def ranks(options: argparse.Namespace) -> Rows:
    """Two MPI ranks of one thread, beside the CPU engine on two threads."""
    yield ["Program", "Two threads", "Two ranks of one thread", "Ratio"]
    for name, command in [
        ("Product, N = 3000", [built("product_ikj"), "3000"]),
        ("Jacobi, N = 2000, 1500 steps", [built("jacobi2d"), "2000", "1500"]),
    ]:
        runner = Runner(command)
        _, *rounds = [
            (runner.run(["--threads", "2"]), runner.over("mpi", BY_SCORE, 2)) for _ in range(options.runs + 1)
        ]
        times = [[here["seconds"], there["seconds"], there["seconds"] / here["seconds"]] for here, there in rounds]
        here, there, ratio = map(statistics.median, zip(*times, strict=True))
        remote_share(rounds[-1][1])
        yield [name, f"{here:.2f} s", f"{there:.2f} s", f"{ratio:.2f}"]


def choice(options: argparse.Namespace) -> Rows:
    """`--engine auto` beside each forced engine, with one thread here and two on a server."""
    yield ["Nest and size", "Calls", "`cpu`", "`remote`", "`auto`", "It chose", "Against the best"]
    program = built("repeated")
    products = [
        ("product", size, calls) for size, calls in [(32, 60000), (100, 8000), (300, 400), (1000, 12), (2500, 1)]
    ]
    with server("shm") as address:
        for nest, size, calls in [*products, ("shift", 200, 15000), ("shift", 2000, 150)]:
            runner, common = Runner([program, str(size), str(calls), nest]), ["--threads", "1", "--server", address]
            ways = [[*common, "--engine", engine] for engine in ["cpu", "remote", "auto"]]
            rounds = [[runner.run(way) for way in ways] for _ in range(options.runs + 3)][1:]
            times = [[report["seconds"] for report in reports] for reports in rounds]
            medians = [statistics.median(column) for column in zip(*times, strict=True)]
            ratio = statistics.median(row[2] / row[medians[1] < medians[0]] for row in times)
            chosen = rounds[-1][2]["regions"][0].get("engine", "original")
            cells = [f"{seconds:.2f} s" for seconds in medians]
            yield [f"{nest} {size}", str(calls), *cells, chosen, f"{ratio:.2f}"]


def loads(_: argparse.Namespace) -> Rows:
    """Loads from a GPU's global memory in a matrix product, as Oclgrind counts them."""
    yield ["Order", "Naive", "Generated", "Ratio"]
    order, vendors = 128, BUILT / "vendors"
    vendors.mkdir(exist_ok=True)
    (vendors / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    matrices = f"<size={8 * order * order} double fill=1>\n" * 3
    launch = f"{SOURCES / 'naive_product.cl'}\nproduct\n{order} {order} 1\n16 16 1\n{matrices}<size=4 int> {order}\n"
    (BUILT / "naive.sim").write_text(launch)
    counting = {"OCL_ICD_VENDORS": str(vendors), "OCLGRIND_INST_COUNTS": "1", "LC_ALL": "C"}
    commands = [["oclgrind-kernel", "naive.sim"], [example("outboard-engine-gpu", "product"), str(order)]]
    outputs = (timed(command, counting)[1] for command in commands)
    naive, own = (sum(map(int, re.findall(rb"(\d+) - load global", output))) for output in outputs)
    yield [str(order), f"{naive:,}", f"{own:,}", f"{naive / own:.0f}"]
