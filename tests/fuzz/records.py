"""Random structs with narrow fields, bit-fields and unions. None is larger than the driver's `RECORD_BYTES`."""

from dataclasses import dataclass
from random import Random

SCALARS = ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "float", "double"]


@dataclass(frozen=True)
class Record:
    definition: str
    fields: tuple[str, ...]


def random_record(random: Random) -> Record:
    members: list[str] = []
    fields: list[str] = []
    for name in "pqru"[: random.randint(2, 4)]:
        kind = random.random()
        if kind < 0.6:
            members.append(f"{random.choice(SCALARS)} {name};")
            fields.append(name)
        elif kind < 0.8:
            members.append(f"{random.choice(['int', 'unsigned'])} {name} : {random.randint(2, 19)};")
            fields.append(name)
        else:
            members.append(f"union {{ float real; unsigned bits; short halves[2]; signed char bytes[4]; }} {name};")
            fields += [f"{name}.{part}" for part in ["real", "bits", "halves[1]", f"bytes[{random.randrange(4)}]"]]
    packed = "__attribute__((packed)) " if random.random() < 0.3 else ""
    return Record(f"struct {packed}record {{ {' '.join(members)} }};\n", tuple(fields))
