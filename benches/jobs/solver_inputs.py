"""Writes the inputs of solvers.toml into the current folder. They are the same every time."""

import math
import os
import shutil
import subprocess
from collections.abc import Iterable
from itertools import product
from pathlib import Path


def write(name: str, lines: Iterable[str]) -> None:
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def run(command: str, **variables: str) -> None:
    """Runs a package's own preprocessor, which is heard only if it fails."""
    done = subprocess.run(command.split(), env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"`{command}` failed:\n{done.stdout}{done.stderr}")


def decks() -> None:
    shutil.copytree(Path(__file__).with_name("decks"), ".", dirs_exist_ok=True)


def cavity() -> None:
    run("blockMesh -case cavity", WM_PROJECT_DIR="/usr/share/openfoam")


def beam() -> None:
    """A steel cantilever of cubic bricks, loaded at its free end."""
    length, side = 120, 12
    points = list(product(range(length + 1), range(side + 1), range(side + 1)))
    number = {point: n for n, point in enumerate(points, 1)}
    corners = [(x, y, z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    bricks = (
        f"{n}, " + ", ".join(str(number[x + dx, y + dy, z + dz]) for dx, dy, dz in corners)
        for n, (x, y, z) in enumerate(product(range(length), range(side), range(side)), 1)
    )
    face = (side + 1) ** 2
    write(
        "beam.inp",
        [
            *["*NODE, NSET=NODES", *(f"{n}, {x}, {y}, {z}" for (x, y, z), n in number.items())],
            *["*ELEMENT, TYPE=C3D8, ELSET=BRICKS", *bricks],
            *["*NSET, NSET=ROOT, GENERATE", f"1, {face}"],
            *["*NSET, NSET=TIP, GENERATE", f"{len(points) - face + 1}, {len(points)}"],
            *["*MATERIAL, NAME=STEEL", "*ELASTIC", "210000, 0.3", "*SOLID SECTION, ELSET=BRICKS, MATERIAL=STEEL"],
            *["*STEP", "*STATIC", "*BOUNDARY", "ROOT, 1, 3", "*CLOAD", "TIP, 3, -1"],
            *["*NODE PRINT, NSET=NODES", "U, RF", "*END STEP"],
        ],
    )


def water() -> None:
    write("box.top", ['#include "oplsaa.ff/forcefield.itp"', '#include "oplsaa.ff/spce.itp"'])
    with open("box.top", "a") as topology:
        topology.write("[ system ]\nwater\n[ molecules ]\n")
    run("gmx -nobackup solvate -cs spc216.gro -box 4 4 4 -o box.gro -p box.top")
    run("gmx -nobackup grompp -f box.mdp -c box.gro -p box.top -o box.tpr")
    atoms = [("O", 0.0, 0.0), ("H", 0.96, 0.0), ("H", -0.24, 0.93)]
    molecules = (
        f"{name} {3.1 * x + right:.2f} {3.1 * y + up:.2f} {3.1 * z:.2f}"
        for x, y, z in product(range(5), range(5), range(4))
        for name, right, up in atoms
    )
    write("water.mop", ["PM7 1SCF AUX(PRECISION=9)", "water", "", *molecules])


def antenna() -> None:
    wires = [f"GW {n + 1} 60 {n * 0.3:.1f} -0.9 0 {n * 0.3:.1f} 0.9 0 0.001" for n in range(29)]
    write("antenna.nec", ["CM array", "CE", *wires, "GE 0", "EX 0 1 30 0 1 0", "FR 0 1 0 0 300 0", "XQ", "EN"])


def cluster() -> None:
    """A ball of partly charged atoms, as large as a small protein."""
    sites = (site for site in product(range(-12, 13, 2), repeat=3) if math.hypot(*site) < 13)
    write(
        "cluster.pqr",
        (
            f"ATOM {n} C ALA {n} {x + math.sin(n) / 2:.3f} {y + math.sin(2 * n) / 2:.3f} {z + math.sin(3 * n) / 2:.3f}"
            f" {math.sin(n * n) / 2:.3f} 1.8"
            for n, (x, y, z) in enumerate(sites, 1)
        ),
    )


def line() -> None:
    run("create_bmp_for_circ_in_circ -b 7 500 180 80 2.1 coax.bmp")


def circuit() -> None:
    side = 38
    cells = [
        f"Ra{x}_{y} n{x}_{y} n{x + 1}_{y} 100\nRb{x}_{y} n{x}_{y} n{x}_{y + 1} 100\nC{x}_{y} n{x}_{y} 0 1n"
        for x, y in product(range(side), repeat=2)
    ]
    far = f"v(n{side - 1}_{side - 1})"
    control = [".control", "set numdgt=17", f"save {far}", "tran 1u 1m", f"print {far}[900]", "quit", ".endc", ".end"]
    write("mesh.cir", ["mesh", "V1 n0_0 0 SIN(0 1 10k)", *cells, *control])


for make in [decks, cavity, beam, water, antenna, cluster, line, circuit]:
    make()
