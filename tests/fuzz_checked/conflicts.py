"""Features in which an iteration now and then touches what another one does."""

from part import ANYWHERE, FLOATS, IN_MEMORY, INTEGERS, WIDTHS, Feature, Home, Part


def read_after_write(part: Part) -> str:
    kind, gap = part.one_of(*INTEGERS), part.gap()
    cells = part.cells("flowing", kind)
    return part.one_of(
        f"x += {cells}[i - {gap}];\n{cells}[i] = ({kind})x;",
        f"{cells}[i] = ({kind})x;\nx += {cells}[i - {gap}];",
        f"{cells}[i] = ({kind})x;\nif ({gap}) x += {cells}[i - {gap}];",
        f"x += {cells}[i];\n{cells}[i + {gap}] = ({kind})x;",
        f"x += {cells}[order[i - {gap}]];\n{cells}[order[i]] = ({kind})x;",
    )


def write_after_read(part: Part) -> str:
    kind, gap = part.one_of(*INTEGERS), part.gap()
    cells = part.cells("overtaken", kind)
    return part.one_of(
        f"x += {cells}[i + {gap}];\n{cells}[i] = ({kind})x;",
        f"x += {cells}[i];\n{cells}[i - {gap}] = ({kind})x;",
        f"x += {cells}[i];\nif ({gap}) {cells}[i - {gap}] = ({kind})x;",
    )


def write_after_write(part: Part) -> str:
    kind, gap, sign = part.one_of(*INTEGERS), part.gap(), part.one_of("+", "-")
    cells = part.cells("rewritten", kind)
    return part.one_of(
        f"{cells}[i {sign} {gap}] = ({kind})x;",
        f"{cells}[i] = ({kind})x;\n{cells}[i {sign} {gap}] = ({kind})~x;",
        f"{cells}[i {sign} {gap}] += ({kind})x;",
    )


def partial_overlap(part: Part) -> str:
    """The accesses differ in width, and may share a single byte at either end."""
    own, stray, gap = part.one_of(*WIDTHS), part.one_of(*WIDTHS), part.gap()
    offset = part.one_of(1 - stray, own - 1, part.between(1 - stray, own - 1))
    lead, stride = stray + part.between(0, 7), own + 2 * stray + part.between(0, 3)
    cells = part.cells("overlapped", "u8", stride)
    other = f"{cells} + (i {part.one_of('-', '-', '+')} {gap}) * {stride} + {lead + offset}"
    accesses = [
        f"store{own}({cells} + i * {stride} + {lead}, x);",
        part.one_of(f"x += load{stray}({other});", f"x += load{stray}({other});", f"store{stray}({other}, ~x);"),
    ]
    part.random.shuffle(accesses)
    return "\n".join(accesses)


def overrun(part: Part) -> str:
    """An inner loop or a library call that usually keeps to the iteration's row reaches into the rows before."""
    length, gap = part.between(2, 24), part.gap()
    rows = part.cells("overrun", "u8", length)
    use = part.one_of(
        "for (long at = 0; at < count; at++) total += start[at];",
        "for (long at = count; at--;) total += start[at];",
        "memset(start, (u8)x, (size_t)count);",
        "memmove(start + 1, start, (size_t)count - 1);",
        f"u8 copy[{length * (part.farthest + 1)}];\nmemcpy(copy, start, (size_t)count);\ntotal = copy[x % (u64)count];",
    )
    return f"""
        long count = {length} * (1 + {gap});
        u8 *start = {rows} + (i - {gap}) * {length};
        u64 total = 0;
        {use}
        x += total;
        {rows}[i * {length} + x % {length}] = (u8)(x >> 32);"""


def stale_scratch(part: Part) -> str:
    """An event reads a cell of the scratch that only an earlier iteration has written."""
    kind, count, gap = part.one_of(*INTEGERS), part.one_of(2, 5, 16), part.gap()
    cells = part.array("leftover", kind, count)
    written = part.one_of(f"{count} - ({gap} != 0)", f"{count - 1} + ({part.condition()})")
    return f"""
        u64 written = {written};
        for (u64 at = 0; at < written; at++) {cells}[at] = ({kind})(x = mix(x));
        BARRIER();
        x += {cells}[{count - 2} + ({gap} != 0)];"""


def half_written_scratch(part: Part) -> str:
    """A wide load takes some bytes from its own iteration, and the rest from an earlier one."""
    narrow, wide = sorted(part.random.sample(WIDTHS, 2))
    cells, gap = part.array("halves", "u8", 2 * wide), part.gap()
    return f"""
        store{wide}({cells} + {wide} * ({gap} != 0), x);
        store{narrow}({cells} + {part.between(0, wide - narrow)}, mix(x));
        BARRIER();
        x += load{wide}({cells});"""


def written_table(part: Part) -> str:
    kind, count, gap = part.one_of(*INTEGERS), part.one_of(1, 8, 200), part.gap()
    table, cell = part.array("constants", kind, count), f"(x >> 20) % {count}"
    if part.chance(0.4):
        write = f"if ({gap}) {table}[{cell}] = ({kind})x;"
    else:
        pointer = part.pointer("target", kind, gap, f"&{part.cells('usual', kind)}[i]", f"&{table}[{cell}]")
        write = f"{pointer}\n*target = ({kind})x;"
    return f"x = mix(x + {table}[x % {count}]);\n{write}"


def changed_invariant(part: Part) -> str:
    kind = part.one_of("u32", "u64", *FLOATS)
    setting = part.scalar("setting", kind, "salt >> 40")
    return f"x += (u64){setting};\nif ({part.gap()}) {setting} = ({kind})(x >> 40);"


def aliasing_pointer(part: Part) -> str:
    """A pointer to the iteration's own cell now and then points at a variable that the loop uses in another way."""
    variable, gap, own = part.scalar("aliased", homes=IN_MEMORY), part.gap(), part.cells("pointed")
    use = part.one_of(
        f"x += {variable};", f"x += ++{variable};", f"{variable} += x;", f"{variable} = mix(x);", f"{variable} ^= x;"
    )
    access = part.one_of("*pointer = x;", "x += *pointer;", "*pointer += x;", "store1((u8 *)pointer + 3, x);")
    if part.chance(0.5):
        access = f"x = {part.function('u64', 'touch', 'u64 *pointer, u64 x', f'{access} return x;')}(pointer, x);"
    accesses = [use, access]
    part.random.shuffle(accesses)
    return "\n".join([part.pointer("pointer", "u64", gap, f"&{own}[i]", f"&{variable}"), *accesses])


def aliased_output(part: Part) -> str:
    """A pointer to input now and then points at earlier output."""
    output, gap = part.cells("recycled"), part.gap()
    pointer = part.pointer("pointer", "const u64", gap, "&inputs[i]", f"&{output}[i - {gap}]")
    return f"{pointer}\nx = mix(x) + *pointer;\n{output}[i] = x;"


def aliased_private_cell(part: Part) -> str:
    """A callee's pointer is usually to its own frame, and now and then to a variable that outlives it."""
    variable = part.scalar("outer", homes=IN_MEMORY)
    pointer = part.pointer("pointer", "u64", "gap", "&own", "outer")
    body = f"u64 own = x;\n{pointer}\n*pointer = mix(*pointer + x);\nreturn own + *pointer;"
    function = part.function("u64", "divert", "u64 *outer, u16 gap, u64 x", body)
    return f"x = {function}(&{variable}, {part.gap()}, x);"


def overwritten_input(part: Part) -> str:
    """No input becomes zero, which would end some forms of loop."""
    gap = part.gap()
    return f"inputs[i + {gap} < trips ? i + {gap} : i] = x | 1;"


def disturbed_sum(part: Part) -> str:
    """A sum is now and then read, reset or scaled."""
    kind, gap, is_direct = part.one_of("u32", "u64", *FLOATS), part.gap(), part.chance(0.5)
    total = part.scalar("disturbed", kind, "0", ANYWHERE if is_direct else IN_MEMORY)
    term, read = ("real(x)", "long_bits") if kind in FLOATS else ("x", "")
    target = total if is_direct else "*pointer"
    access = part.one_of(f"x += {read}({target});", f"x += {read}({target});", f"{target} = 0;", f"{target} /= 2;")
    if is_direct:
        return f"{total} += ({kind}){term};\nif ({gap}) {access}"
    pointer = part.pointer("pointer", kind, gap, f"&{part.cells('bystander', kind)}[i]", f"&{total}")
    return f"{total} += ({kind}){term};\n{pointer}\n{access}"


def disturbed_histogram(part: Part) -> str:
    """The last bin is not counted in, so only an event reaches a bin that is."""
    kind, count, gap = part.one_of("u16", "u32", "u64", "float", "double"), part.one_of(2, 16, 200), part.gap()
    bins = part.array("tallies", kind, count + 1)
    term, read = ("real(x)", "bits") if kind in FLOATS else ("1", "")
    cell = f"{bins}[{count} - ({gap} != 0) * (1 + (x >> 30) % {count})]"
    access = part.one_of(f"x += {read}({cell});", f"x += load1(&{cell});", f"{cell} = 0;", f"if ({gap}) {cell} /= 2;")
    return f"{bins}[x % {count}] += ({kind}){term};\n{access}"


def tested_sum(part: Part) -> str:
    """A branch depends on the sum, or on the flags that the addition leaves."""
    total = part.scalar("tested", "u32")
    return part.one_of(
        f"if (__builtin_add_overflow({total}, (u32)(x >> {part.between(36, 44)}), &{total})) x = ~x;",
        f"{total} += (u32)(x >> 56);\nif ({total} > {part.one_of(3000, 100000)}) {total} = 0;",
    )


def changed_stride(part: Part) -> str:
    gap, cells = part.gap(), part.cells("stepped", "u32", 3)
    position = part.scalar("cursor", part.one_of("long", "u32"), "0")
    if part.chance(0.5):
        step = f"{position} += {part.one_of(f'1 + ({gap} != 0)', f'{gap} == 0', f'{gap} ? -({position} / 2) : 2')};"
    else:
        stride = part.scalar("stride", "long", "1")
        step = f"if ({gap}) {stride} = (long)(x % 4);\n{position} += {stride};"
    return f"{cells}[{position}] {part.one_of('=', '+=')} (u32)x;\n{step}"


def silent_store(part: Part) -> str:
    """A store leaves what the cell holds, or what it held before an earlier iteration changed it."""
    gap = part.gap()
    if part.chance(0.5):
        cells = part.cells("silent")
        return f"{cells}[i] = x;\nvolatile u64 *cell = &{cells}[i - {gap}];\n*cell = *cell;"
    flag = part.scalar("flag", "u32", "0", IN_MEMORY)
    store = f"*(volatile u32 *)&{flag} = {gap} != 0;"
    return part.one_of(store, f"x += {flag};\n{store}", f"x += {flag};\nif ({gap}) {flag} ^= 1;")


def relinked_list(part: Part) -> str:
    """An event changes the link that a later iteration follows."""
    count, gap = part.one_of(50, 500), part.gap()
    links, position = part.array("successors", "u32", count), part.scalar("link", "u32", "0")
    return f"""
        x += {position};
        if ({gap}) {links}[({position} + {gap}) % {count}] = (u32)x;
        {position} = ({position} + 1 + {links}[{position}] % 2) % {count};"""


def double_mapping(part: Part) -> str:
    """Two addresses name each cell."""
    first, second = (part.variable(stem, "void *") for stem in ["first_view", "second_view"])
    part.setup.append(f"map_twice(16 * size, &{first}, &{second});")
    part.watch(first, "u64", first, "2 * size")
    gap = part.gap()
    index = part.one_of(f"i - {gap}", f"i - {gap} + size * ({gap} == 0)", f"i + size * ({gap} == 0)")
    other = f"((volatile u64 *){second})[{index}]"
    return f"((volatile u64 *){first})[i] = x;\n{part.one_of(f'x += {other};', f'x += {other};', f'{other} = ~x;')}"


def shared_mapping(part: Part) -> str:
    cells = part.cells("shared", homes=[Home.SHARED])
    return f"x += {cells}[i - {part.gap()}];\n{cells}[i] = x;"


FEATURES = [
    *(Feature(build, weight=2) for build in [read_after_write, partial_overlap, aliasing_pointer, disturbed_sum]),
    *map(Feature, [write_after_read, write_after_write, overrun, stale_scratch, half_written_scratch, written_table]),
    *map(Feature, [changed_invariant, aliased_output, aliased_private_cell, disturbed_histogram, changed_stride]),
    *map(Feature, [silent_store, double_mapping]),
    *(Feature(build, weight=0.5) for build in [overwritten_input, tested_sum, relinked_list, shared_mapping]),
]
