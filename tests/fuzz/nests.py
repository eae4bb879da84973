"""Random loop nests, written as C or Fortran.

The arrays are windows on one pool, so they can overlap. A program runs its nest many times from the same data, with
sizes and overlaps that change part of the way through, and prints checksums and exception flags.

Half of the C programs also use what `driver.c` offers: functions through pointers, a flag, tables of indices and rows,
a sentinel, and a call for rare values. The driver changes these between calls, and that call does so in mid-nest.
"""

from dataclasses import dataclass, replace
from random import Random

COUNTERS = "ijk"
ARRAYS = "abcd"
PITCH = 160
WINDOW = PITCH * PITCH
OFFERED = """extern int way, picks[], ends[];
extern ELEMENT *rows[], (*blend)(ELEMENT, ELEMENT), (*dot)(int, const ELEMENT *, const ELEMENT *);
void rare(int at);
static inline ELEMENT by_way(ELEMENT x, ELEMENT y) {
switch (way) { case 0: return x + y; case 1: return x * y; case 2: return y - x;
  case 3: return x; case 4: return y * 3; case 5: return x - 1; }
return y;
}
"""
C_TYPES = {"double": "real(8)", "float": "real(4)", "int": "integer(4)", "long": "integer(8)"}


@dataclass(frozen=True)
class Statement:
    target: str
    value: str
    condition: str | None
    """Without a target, the value is a whole statement."""


@dataclass(frozen=True)
class Loop:
    counter: str
    first: str
    last: str
    step: int
    body: tuple["Loop | Statement", ...]


@dataclass(frozen=True)
class Program:
    fortran: bool
    element: str
    nest: Loop
    size: int
    later_size: int
    later_offset: int


class Generator:
    """Every subscript stays within the pitch for sizes up to 75."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.fortran = self.random.random() < 0.2
        self.element = self.random.choice([*C_TYPES, "double", "float", *([] if self.fortran else ["short"])])
        self.is_float = self.element in ("double", "float")

        self.uses_driver = not self.fortran and self.random.random() < 0.5

    def offered(self, counters: str) -> str:
        """A value that needs a call or a table."""
        one, other, plain = self.random.choice(counters), counters[-1], self.access(counters, "cd")
        return self.random.choice(
            [
                f"blend({plain}, {self.access(counters, 'acd')})",
                f"dot(n, c + {one} * pitch, d + {other})",
                f"by_way({plain}, s)",
                f"d[picks[{one}] * pitch + {other}]",
                f"c[picks[{one}] * pitch + picks[{other} + 1]]",
                f"rows[{one}][{other}]",
                f"rows[picks[{one}]][{other} + 1]",
            ]
        )

    def rare_path(self, counters: str) -> Statement:
        cell, counter = self.access(counters, ARRAYS), counters[-1]
        conditions = [f"{cell} == 77", f"ends[{counter}] < 0", f"({counters[0]} & 15) == 15"]
        conditions += [f"isnan({cell})"] * self.is_float
        ways = [f"rare({counter})", f"rare({counter} + (t > s))", "break", "continue", "{ *result = t; return; }"]
        return Statement("", self.random.choice(ways), self.random.choice(conditions))

    def subscript(self, counters: str) -> str:
        one, other = self.random.choice(counters), self.random.choice(counters)
        odd = [f"{one} + 1", f"{one} - 1", f"{one} + 2", f"n - {one}", f"2 * {one}", f"{one} + {other}", "1"]
        return one if self.random.random() < 0.7 else self.random.choice(odd)

    def access(self, counters: str, arrays: str) -> str:
        array, row = self.random.choice(arrays), self.subscript(counters)
        column = self.subscript(counters[-1] if self.random.random() < 0.7 else counters)
        return f"{array}({column}, {row})" if self.fortran else f"{array}[({row}) * pitch + {column}]"

    def expression(self, counters: str, depth: int) -> str:
        pick = self.random.random()
        if self.uses_driver and self.random.random() < 0.12:
            return self.offered(counters)
        if depth == 0 or pick < 0.15:
            leaves = ["s", "t", "3", self.random.choice(counters), *(self.access(counters, "abccdd") for _ in range(9))]
            return self.random.choice(leaves)
        left, right = self.expression(counters, depth - 1), self.expression(counters, depth - 1)
        if pick < 0.8:
            return f"({left} {self.random.choice('++--**')} {right})"
        if self.fortran:
            return f"merge(s + {left}, s * {right}, {self.condition(counters)})"
        exotic = [f"({left} < {right} ? {left} : {right})", f"({self.condition(counters)} ? {left} : {right})"]
        if self.is_float:
            return self.random.choice([*exotic, f"({left} / (s + {right}))", f"sqrt(fabs({left} * s))"])
        return self.random.choice([*exotic, f"({left} ^ {right})", f"({left} >> 3)", f"({left} / 7)"])

    def condition(self, counters: str) -> str:
        if self.random.random() < 0.4:
            return f"{self.random.choice(counters)} {self.random.choice(['<', '>=', '=='])} {self.subscript(counters)}"
        return f"{self.access(counters, ARRAYS)} > {self.random.choice(['s', self.access(counters, ARRAYS)])}"

    def statement(self, counters: str) -> Statement:
        # A scalar that moves in fixed steps looks like a counter, whatever its type.
        if self.random.random() < 0.08:
            return Statement("t", f"t {self.random.choice('++-*')} {self.random.choice('3s')}", None)
        target = "t" if self.random.random() < 0.2 else self.access(counters, "aab")
        value = self.expression(counters, self.random.choice([1, 1, 2]))
        condition = self.condition(counters) if self.random.random() < 0.15 else None
        return Statement(target, f"{target} + {value}" if self.random.random() < 0.5 else value, condition)

    def loop(self, outer: str, depth: int) -> Loop:
        counters = outer + COUNTERS[len(outer)]
        first = self.random.choice(["1", "1", "1", "2", *outer[-1:]])
        last = self.random.choice(["n", "n", "n - 1", *outer[-1:]])
        body: list[Loop | Statement] = [self.statement(counters) for _ in range(self.random.choice([0, 0, 1, 2]))]
        for _ in range(self.random.choice([1, 1, 1, 2])):
            inner = self.loop(counters, depth) if len(counters) < depth else self.statement(counters)
            body.insert(self.random.randint(0, len(body)), inner)
        if self.uses_driver and self.random.random() < 0.2:
            body.insert(self.random.randint(0, len(body)), self.rare_path(counters))
        return Loop(counters[-1], first, last, self.random.choice([1, 1, 1, 1, 1, -1, 2]), tuple(body))

    def along_a_row(self) -> Statement:
        """The body of a single loop, which gets the entry for short calls."""
        a, b, c = (f"{array}(i, 0)" if self.fortran else f"{array}[i]" for array in "adc")
        return Statement(a, self.random.choice([f"{a} + s * {c}", f"{b} - {c}", f"({a} + {b}) * {c} + 3"]), None)

    def program(self) -> Program:
        nest, size = self.loop("", self.random.choice([2, 2, 3, 3, 3])), self.random.randint(30, 75)
        if self.random.random() < 0.06:
            nest, size = Loop("i", "1", "100 * n", 1, (self.along_a_row(),)), self.random.randint(3, 40)
        later_size = self.random.choice([size, self.random.randint(1, 75)])
        later_offset = self.random.choice([2 * WINDOW, 2 * WINDOW, 0, 1, PITCH + 3])
        return Program(self.fortran, self.element, nest, size, later_size, later_offset)


def write(item: Loop | Statement, fortran: bool) -> str:
    if isinstance(item, Statement):
        guard = f"if ({item.condition}) " if item.condition else ""
        return f"{guard}{item.target}{' = ' if item.target else ''}{item.value}{'' if fortran else ';'}\n"
    body, counter = "".join(write(inner, fortran) for inner in item.body), item.counter
    start, end = (item.first, item.last) if item.step > 0 else (item.last, item.first)
    if fortran:
        return f"do {counter} = {start}, {end}, {item.step}\n{body}end do\n"
    test = "<=" if item.step > 0 else ">="
    return f"for (int {counter} = {start}; {counter} {test} {end}; {counter} += {item.step}) {{\n{body}}}\n"


def nest_source(program: Program) -> str:
    """The nest alone, so that the compiler sees none of its arguments."""
    element = program.element
    if not program.fortran:
        arrays = ", ".join(f"{element} *{array}" for array in ARRAYS)
        return (
            f"#include <math.h>\n{OFFERED.replace('ELEMENT', element)}"
            f"void nest(int n, int pitch, {arrays}, {element} s, {element} *result) {{\n"
            f"{element} t = s;\n{write(program.nest, False)}*result = t;\n}}\n"
        )
    return (
        "subroutine nest(n, pitch, a, b, c, d, s, result) bind(c)\ninteger, value :: n, pitch\n"
        f"{C_TYPES[element]} :: {', '.join(f'{array}(0:pitch - 1, 0:*)' for array in ARRAYS)}, result, t\n"
        f"{C_TYPES[element]}, value :: s\ninteger :: i, j, k\n"
        f"t = s\n{write(program.nest, True)}result = t\nend subroutine\n"
    )


def driver_flags(program: Program) -> list[str]:
    """What `driver.c` needs defined."""
    defined = {
        "ELEMENT": program.element,
        "PITCH": PITCH,
        "SIZE": program.size,
        "LATER_SIZE": program.later_size,
        "LATER_OFFSET": program.later_offset,
    }
    return [f"-D{name}={value}" for name, value in defined.items()]


def smaller(loop: Loop) -> list[Loop]:
    """The loops that differ from this one by one item less, or one condition less."""
    found = []
    for at, item in enumerate(loop.body):
        plainer: list[Loop | Statement] = [*smaller(item)] if isinstance(item, Loop) else []
        if isinstance(item, Statement) and item.condition:
            plainer.append(replace(item, condition=None))
        for choice in [*[()] * (len(loop.body) > 1), *((inner,) for inner in plainer)]:
            found.append(replace(loop, body=loop.body[:at] + choice + loop.body[at + 1 :]))
    return found
