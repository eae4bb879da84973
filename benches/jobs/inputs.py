"""Writes the inputs of jobs.toml into the current folder. They are the same every time."""

import wave
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy

RANDOM = numpy.random.default_rng(1)


def write(name: str, lines: Iterable[str]) -> None:
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def pictures() -> None:
    Path("photo.ppm").write_bytes(b"P6\n3000 2000\n255\n" + RANDOM.bytes(3000 * 2000 * 3))
    weights = RANDOM.random((11, 11))
    write("matrix.txt", (" ".join(f"{weight:.6f}" for weight in row) for row in weights / weights.sum()))


def proteins() -> None:
    letters = numpy.array(list("ACDEFGHIKLMNPQRSTVWY"))
    ancestor = RANDOM.choice(letters, 500)
    mutants = (numpy.where(RANDOM.random(500) < 0.3, RANDOM.choice(letters, 500), ancestor) for _ in range(60))
    write("proteins.fasta", (f">p{n}\n{''.join(own[RANDOM.random(500) < 0.97])}" for n, own in enumerate(mutants)))


def sound() -> None:
    steps = numpy.arange(2 * 300 * 44100)
    samples = 9000 * numpy.sin(steps * 0.02) + 4000 * numpy.sin(steps * 0.071) + RANDOM.normal(0, 300, len(steps))
    with wave.open("sound.wav", "wb") as file:
        file.setparams((2, 2, 44100, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def tables() -> None:
    def sparse(row: Iterable[float]) -> str:
        return " ".join(f"{at}:{value:.4f}" for at, value in enumerate(row, 1))

    def linear(row: Iterable[float]) -> str:
        return "\n".join(f" + {value:.4f} x{at}" for at, value in enumerate(row))

    write("samples.svm", (f"{int(row[:9].sum() > 4.5)} {sparse(row)}" for row in RANDOM.random((5000, 60))))
    limits = (f"{linear(row)} >= 1" for row in RANDOM.random((800, 1000)) ** 8)
    write("programme.lp", ["Minimize", linear(1 + RANDOM.random(1000) / 10), "Subject To", *limits, "End"])
    write("points.txt", (" ".join(f"{value:.5f}" for value in row) for row in RANDOM.random((3000, 3))))


def models() -> None:
    cells = [
        f"Ra{x}_{y} n{x}_{y} n{x + 1}_{y} 100\nRb{x}_{y} n{x}_{y} n{x}_{y + 1} 100\nC{x}_{y} n{x}_{y} 0 1n"
        for x, y in product(range(30), repeat=2)
    ]
    control = [".control", "save v(n29_29)", "tran 1u 1m", "print v(n29_29)[900]", "quit", ".endc", ".end"]
    write("mesh.cir", ["mesh", "V1 n0_0 0 SIN(0 1 10k)", *cells, *control])
    wires = [f"GW {n + 1} 60 {n * 0.3:.1f} -0.9 0 {n * 0.3:.1f} 0.9 0 0.001" for n in range(20)]
    write("antenna.nec", ["CM array", "CE", *wires, "GE 0", "EX 0 1 30 0 1 0", "FR 0 1 0 0 300 0", "XQ", "EN"])
    atoms = [("O", 0.0, 0.0), ("H", 0.96, 0.0), ("H", -0.24, 0.93)]
    molecules = (
        f"{name} {3.1 * x + right:.2f} {3.1 * y + up:.2f} {3.1 * z:.2f}"
        for x, y, z in product(range(5), repeat=3)
        for name, right, up in atoms
    )
    write("water.mop", ["PM7 1SCF", "water", "", *molecules])


for make in [pictures, proteins, sound, tables, models]:
    make()
