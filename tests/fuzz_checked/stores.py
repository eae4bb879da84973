"""Features that store to cells of the iteration's own."""

from part import FLOATS, INTEGERS, WIDTHS, Feature, Part


def own_cell(part: Part) -> str:
    kind = part.one_of(*INTEGERS, *FLOATS, "u64", "u32")
    value = "real(x)" if kind in FLOATS else "x"
    index = part.one_of("i", "i", "trips - 1 - i")
    return f"{part.cells('own', kind)}[{index}] = ({kind}){value};"


def updated_cell(part: Part) -> str:
    """An iteration that is committed twice shows."""
    kind = part.one_of(*INTEGERS, "double")
    update = "+= real(x)" if kind == "double" else f"{part.one_of('+=', '^=', '-=')} ({kind})x"
    return f"{part.cells('updated', kind)}[i] {update};"


def unaligned_store(part: Part) -> str:
    width = part.one_of(*WIDTHS)
    stride = width + part.one_of(0, 0, 1, 3)
    return f"store{width}({part.cells('bytes', 'u8', stride)} + i * {stride} + {part.between(0, 7)}, x);"


def struct_fields(part: Part) -> str:
    kind, kinds = f"struct {part.name('record')}", part.random.choices([*INTEGERS, "double"], k=part.between(2, 5))
    fields = " ".join(f"{field} field{at};" for at, field in enumerate(kinds))
    # Without padding, every byte has a defined value.
    part.declarations.append(f"{kind} {{ {fields} }} __attribute__((packed));")
    records = part.cells("records", kind)
    written = part.random.sample(range(len(kinds)), part.between(1, len(kinds)))
    return "\n".join(f"{records}[i].field{at} = ({kinds[at]})(x >> {at + 1});" for at in written)


def strided_store(part: Part) -> str:
    kind, stride = part.one_of(*INTEGERS), part.between(2, 9)
    cells = part.cells("strided", kind, stride)
    if part.chance(0.5):
        return f"{cells}[i * {stride} + {part.between(0, stride - 1)}] = ({kind})x;"
    return f"for (long row = 0; row < {stride}; row++) {cells}[row * size + i] = ({kind})(x >> row);"


def row_store(part: Part) -> str:
    kind, length = part.one_of("u8", "u32"), part.between(3, 40)
    row = f"({part.cells('rows', kind, length)} + i * {length})"
    count = part.one_of(str(length), f"1 + x % {length}")
    return part.one_of(
        f"for (u64 at = 0; at < {count}; at++) {row}[at] = ({kind})(x + at);",
        f"memset({row}, (u8)x, ({count}) * sizeof({kind}));",
        f'void *row = {row};\nu64 count = {count};\n__asm__ volatile("rep stosb" : "+D"(row), "+c"(count) : "a"(x) '
        ': "memory");',
    )


def masked_store(part: Part) -> str:
    """With AVX, the compiler makes a store that must leave some of its lanes alone."""
    cells = part.cells("masked", "u32", 16)
    return f"""
        u32 *row = {cells} + i * 16;
        for (u32 at = 0; at < 16; at++) if ((u32)x >> at & 1) row[at] = (u32)(x >> 32) + at;"""


def scattered_store(part: Part) -> str:
    kind = part.one_of(*INTEGERS)
    return f"{part.cells('scattered', kind)}[order[i]] {part.one_of('=', '+=')} ({kind})x;"


def conditional_store(part: Part) -> str:
    kind = part.one_of(*INTEGERS)
    return f"if ({part.condition()}) {part.cells('sometimes', kind)}[i] = ({kind})x;"


def callee_store(part: Part) -> str:
    width = part.one_of(*WIDTHS)
    function = part.function("void", "put", "u8 *at, u64 x", f"store{width}(at, x);")
    return f"{function}({part.cells('handed', 'u8', width)} + i * {width}, x);"


# Each of these stores in every iteration, so one of them ends the body.
CLOSING = [
    Feature(own_cell, weight=4),
    *map(Feature, [updated_cell, unaligned_store, struct_fields, strided_store, scattered_store, callee_store]),
]
FEATURES = [*CLOSING, Feature(row_store, weight=2), Feature(masked_store), Feature(conditional_store, weight=2)]
