"""Writes the inputs of tools.toml and libraries.toml into the current folder. They are the same every time."""

import shutil
import wave
from collections.abc import Iterable
from pathlib import Path

import numpy

RANDOM = numpy.random.default_rng(1)


def write(name: str, lines: Iterable[str]) -> None:
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def pictures() -> None:
    Path("photo.ppm").write_bytes(b"P6\n3000 2000\n255\n" + RANDOM.bytes(3000 * 2000 * 3))
    weights = RANDOM.random((17, 17))
    write("matrix.txt", (" ".join(f"{weight:.6f}" for weight in row) for row in weights / weights.sum()))


def proteins() -> None:
    letters = numpy.array(list("ACDEFGHIKLMNPQRSTVWY"))
    ancestor = RANDOM.choice(letters, 500)
    mutants = [numpy.where(RANDOM.random(500) < 0.3, RANDOM.choice(letters, 500), ancestor) for _ in range(110)]
    shortened = ("".join(own[RANDOM.random(500) < 0.97]) for own in mutants[:60])
    write("proteins.fasta", (f">p{n}\n{own}" for n, own in enumerate(shortened)))
    write("infile", [f"{len(mutants)} 500", *(f"p{n:<9}{''.join(own)}" for n, own in enumerate(mutants))])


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

    write("samples.svm", (f"{int(row[:9].sum() > 4.5)} {sparse(row)}" for row in RANDOM.random((12_500, 60))))
    limits = (f"{linear(row)} >= 1" for row in RANDOM.random((800, 1000)) ** 8)
    write("programme.lp", ["Minimize", linear(1 + RANDOM.random(1000) / 10), "Subject To", *limits, "End"])
    write("points.txt", (" ".join(f"{value:.5f}" for value in row) for row in RANDOM.random((3000, 3))))


def scene() -> None:
    def sphere(place: Iterable[float], colour: Iterable[float]) -> str:
        centre, rgb = (" ".join(f"{value:.3f}" for value in values) for values in [place, colour])
        surface = f"AMBIENT 0.1 DIFFUSE 0.6 SPECULAR 0.3 OPACITY 1 COLOR {rgb} TEXFUNC 0"
        return f"SPHERE CENTER {centre} RAD 0.15 TEXTURE {surface}"

    view = "CENTER 0 0 -7 VIEWDIR 0 0 1 UPDIR 0 1 0"
    camera = f"CAMERA ZOOM 1 ASPECTRATIO 1 ANTIALIASING 0 RAYDEPTH 5 {view} END_CAMERA"
    lights = [f"LIGHT CENTER {x} 6 -8 RAD 0.1 COLOR 0.6 0.6 0.6" for x in [-6, 6]]
    spheres = map(sphere, RANDOM.uniform(-2.5, 2.5, (1500, 3)), RANDOM.random((1500, 3)))
    write("spheres.dat", ["BEGIN_SCENE", "RESOLUTION 800 800", camera, *lights, *spheres, "END_SCENE"])


for make in [pictures, proteins, sound, tables, scene]:
    make()
shutil.copy(Path(__file__).with_name("python_jobs.py"), ".")
