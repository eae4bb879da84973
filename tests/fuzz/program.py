"""All that a seed decides, and the source file that it leads to."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto
from pathlib import Path
from random import Random

from features import NEEDS_CPP, NEEDS_FLOATS, SHARING, THREADS, Feature, Features, combine
from generator import Generator
from nests import Loop, smaller, write
from readers import Reader
from records import Record
from scenario import DISPENSABLE, Settings, random_settings
from shapes import Shape, random_shape

FORTRAN_TYPES = {"double": "real(8)", "float": "real(4)", "int": "integer(4)", "long": "integer(8)"}
PROCESSOR = Path("/proc/cpuinfo").read_text().split()
AVX2 = ["-O2 -mavx2", "-O3 -mavx2 -mfma"] if "avx2" in PROCESSOR else []
AVX512 = ["-O3 -march=skylake-avx512 -mprefer-vector-width=512"] if "avx512vl" in PROCESSOR else []
LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O3", "-O3", "-Os", *AVX2, *AVX512]
COMPILERS = {"c": ["gcc"] * 5 + ["clang-19"] * 2, "cpp": ["g++"] * 5 + ["clang++-19"] * 2, "f90": ["gfortran"]}
HEADERS = {Feature.ERRNO: "errno.h", Feature.FLAGS: "fenv.h", Feature.SETJMP: "setjmp.h", Feature.VECTOR: "vector"}
# In C++, `math.h` brings all of `cmath`, which takes longer to compile than everything else. This gives C's header.
C_MATH = "#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS\n#include <math.h>\n#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS\n"


class Mode(StrEnum):
    DEFAULT = auto()
    PATIENT = auto()


@dataclass(frozen=True)
class Program:
    seed: int
    mode: Mode
    verifies: bool
    features: Features
    language: str
    """The extension of its source file."""
    compiler: str
    level: str
    element: str
    shape: Shape
    nest: Loop
    reader: Reader
    record: Record
    settings: Settings


def generate(seed: int, required: list[Feature]) -> Program:
    random = Random(seed)
    mode = Mode.PATIENT if seed % 2 else Mode.DEFAULT
    features = combine(random, seed // 2, required)
    language = "f90" if Feature.FORTRAN in features else "cpp" if features & NEEDS_CPP else "c"
    integers = [] if features & NEEDS_FLOATS else ["int", "long"] if language == "f90" else ["int", "long", "short"]
    # Loops over integers have the shortest instructions, which are the hardest to patch under running threads.
    element = random.choice(["double", "float"] * 2 + integers * (3 if features & THREADS else 1))
    shape = random_shape(random, features, mode == Mode.PATIENT)
    generator = Generator(random, features, element, shape)
    return Program(
        seed=seed,
        mode=mode,
        # `--verify` cannot tell a neighbour's stores from a difference.
        verifies=mode == Mode.PATIENT and not features & SHARING and random.random() < 0.1,
        features=features,
        language=language,
        compiler=random.choice(COMPILERS[language]),
        level=random.choice(LEVELS),
        element=element,
        shape=shape,
        nest=generator.nest(),
        reader=generator.reader,
        record=generator.record,
        settings={"seed": seed, **random_settings(random, features, shape, generator.owns_by_parity)},
    )


def simpler(program: Program) -> list[Program]:
    """The programs with one setting or one part of the nest less."""
    dropped = [name for name in DISPENSABLE if name in program.settings]
    settings = [{name: value for name, value in program.settings.items() if name != drop} for drop in dropped]
    fewer = [replace(program, settings=rest) for rest in settings]
    return fewer + [replace(program, nest=nest) for nest in smaller(program.nest)]


def fortran_source(program: Program) -> str:
    element = FORTRAN_TYPES[program.element]
    bounds = "(0:*)" if program.shape.depth == 1 else "(0:pitch - 1, 0:*)"
    return f"""subroutine nest(state, n, a, b, c, d, pitch, s, result, e, owner, me) bind(c)
interface
subroutine note_aside(at) bind(c)
integer, value :: at
end subroutine
end interface
integer, value :: n, pitch, me
integer :: state, i, j, k, last
integer(1) :: owner(0:*)
{element} :: {", ".join(array + bounds for array in "abcd")}, e(0:*), result, t
{element}, value :: s
t = s
{program.reader.before}{write(program.nest, True)}99 continue
{program.reader.after}result = t
end subroutine
"""


def c_source(program: Program) -> str:
    features, body = program.features, f"{write(program.nest, False)}done:;\n"
    needs_math = features & NEEDS_FLOATS or any(name in body for name in ["sqrt", "isnan"])
    headers = ("#include <math.h>\n" if program.language == "c" else C_MATH) if needs_math else ""
    if program.language == "cpp" and features & {Feature.MATH_MACROS, Feature.VECTOR} or "isnan" in body:
        headers = "#include <math.h>\n"
    headers += "".join(f"#include <{header}>\n" for feature, header in HEADERS.items() if feature in features)
    if Feature.LAMBDA in features:
        body = f"auto work = [&]() {'__attribute__((noinline)) ' * (program.seed % 3 == 0)}{{\n{body}}};\nwork();\n"
    if Feature.VECTOR in features:
        length = "n * n + 1" if program.shape.depth == 1 else "n + 1"
        body = f"std::vector<ELEMENT> v(d, d + {length});\n{body}note_element(v[n / 2] + v.back());\n"
    if features & {Feature.ERRNO, Feature.FLAGS}:
        body = f"int tally = 0;\n{body}note(tally);\n"
    if Feature.ERRNO in features:
        body += "note(errno);\n"
    if Feature.FLAGS in features:
        body += "note(fetestexcept(FE_ALL_EXCEPT));\n"
    return f"""{headers}#include "nest.h"
{program.record.definition if Feature.STRUCTS in features else ""}
void nest(struct state *state, int n, ELEMENT *a, ELEMENT *b, ELEMENT *c, ELEMENT *d, int pitch, ELEMENT s,
          ELEMENT *result, ELEMENT *e, const char *owner, int me, struct record *records) {{
ELEMENT t = s;
{program.reader.before}{body}*result = t;
{program.reader.after}
}}
"""


def source(program: Program) -> str:
    """The nest alone, so that the compiler sees none of its arguments."""
    return fortran_source(program) if program.language == "f90" else c_source(program)
