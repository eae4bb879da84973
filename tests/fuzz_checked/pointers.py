"""Features that reach their data through pointers in memory, which now and then lead somewhere else."""

from part import IN_MEMORY, INTEGERS, OUTSIDE_FRAME, Feature, Home, Part


def pointed_fields(part: Part) -> str:
    """Two pointers are set before each loop, and in some rounds lead to the same field."""
    kind = part.one_of(*INTEGERS)
    fields, first, second = part.array("fields", kind, 16), part.name("first"), part.name("second")
    part.declarations.append(f"{kind} *{first}, *{second};")
    part.before_loop += [
        f"{first} = {fields} + salt % 4;",
        f"{second} = (salt >> 8) % {part.one_of(3, 10, 40)} ? {fields} + 8 : {first};",
    ]
    use = part.one_of(f"x += *{second};", f"*{second} += ({kind})x;", f"*{second} = ({kind})x;")
    twist = part.one_of(
        "",
        f"if ({part.gap()}) {first} = {fields} + x % 16;",
        f"if ({part.gap()}) {fields}[x % 16] = ({kind})x;",
        f"if ({part.gap()}) ((u8 *){fields})[x % (16 * sizeof({kind}))] = (u8)x;",
    )
    return f"x ^= (*{first})++;\n{use}\n{twist}"


def loaded_base(part: Part) -> str:
    """An inner loop loads its array's address on each trip, and that may come to be of recent results."""
    width, gap = part.between(4, 24), part.gap()
    table, rows = part.array("table", "u64", width), part.cells("rows", each=width)
    bases = part.cells("bases", "u64 *", homes=[Home.STATIC, Home.HEAP], watched=False)
    base, recent = part.one_of(f"{bases}[0]", f"{bases}[i]"), f"{rows} + (i - {gap}) * {width}"
    change = f"if ({gap}) {base} = {recent};"
    before, amid = part.one_of((change, ""), ("", f"if (at == {width // 2}) {change}"))
    part.before_loop.append(f"for (long at = 0; at < trips; at++) {bases}[at] = {table};")
    return f"""
        {before}
        for (long at = 0; at < {width}; at++) {{
            x = x * 7 + (*(u64 *volatile *)&{base})[at];
            {amid}
        }}
        if ({gap}) {base} = {table};
        {rows}[i * {width} + x % {width}] = x;"""


def banded_access(part: Part) -> str:
    """One load and one store each visit several arrays in turn."""
    count, gap = part.one_of(2, 3, 6, 7, 9), part.gap()
    bands = [part.cells(f"band{at}", homes=[Home.STATIC, Home.HEAP]) for at in range(2 * count)]
    table, late = part.name("bands"), f"(band == {part.between(0, count - 1)}) * {gap}"
    part.before_loop.append(f"u64 *volatile {table}[] = {{{', '.join(bands)}}};")
    source, target = part.one_of(
        (f"[band + {count} * ({late} != 0)][i - {late}]", f"[{count} + band][i]"),
        ("[band][i]", f"[band + {count} * ({late} == 0)][i + {late}]"),
        ("[band][i]", f"[{count} + band][i {part.one_of('+', '-')} {late}]"),
    )
    return f"for (int band = 0; band < {count}; band++) {table}{target} = x = x * 7 + {table}{source};"


def last_inner_values(part: Part) -> str:
    """An inner loop assigns them on most trips, or in some rounds on hardly any."""
    homes = part.one_of((Home.REGISTER,), IN_MEMORY, OUTSIDE_FRAME)
    stores = []
    for at in range(part.between(1, 3)):
        kind = part.one_of("u8", "u32", "u64", "float", "double")
        last = part.scalar(f"inner{at}", kind, "salt % 100", homes)
        stores.append(f"{last} = ({kind})({part.one_of('x >> 40', 'salt % 100')});")
    return f"""
        for (u64 left = 8 + x % 16; left; left--) {{
            x = mix(x + left);
            if (salt % 4 ? x % 4 != 0 : x % {part.one_of(500, 20000, 1 << 40)} == 0) {{
                __asm__ volatile("");
                {" ".join(stores)}
            }}
        }}
        {part.one_of("", f"if ({part.gap()}) {stores[0]}")}"""


FEATURES = [
    Feature(pointed_fields, weight=2),
    *map(Feature, [loaded_base, banded_access, last_inner_values]),
]
