"""Loop nests as trees: writing them as C or Fortran, and making them smaller."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Statement:
    text: str
    condition: str | None = None
    """Shrinking may drop it, so the statement must be legal without it."""


@dataclass(frozen=True)
class Loop:
    counter: str
    first: str
    last: str
    step: int
    body: tuple["Loop | Statement", ...]


def write(item: Loop | Statement, fortran: bool) -> str:
    if isinstance(item, Statement):
        guard = f"if ({item.condition}) " if item.condition else ""
        return f"{guard}{item.text}{'' if fortran else ';'}\n"
    body, counter = "".join(write(inner, fortran) for inner in item.body), item.counter
    start, end = (item.first, item.last) if item.step > 0 else (item.last, item.first)
    if fortran:
        return f"do {counter} = {start}, {end}, {item.step}\n{body}end do\n"
    test = "<=" if item.step > 0 else ">="
    return f"for (int {counter} = {start}; {counter} {test} {end}; {counter} += {item.step}) {{\n{body}}}\n"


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
