"""Features that allocate. No address reaches the output, since addresses vary from run to run."""

from part import SELDOM, Feature, Home, Part

USE_BLOCK = """
    ESCAPE(block);
    block[0] = x;
    block[count - 1] = mix(x);
    BARRIER();
    x += block[0] ^ block[count - 1] >> 3;"""


def word_count(part: Part) -> str:
    """The sizes lie on both sides of the limits of the allocator's cache, and of what it maps for itself."""
    counts = ["3", "1 + x % 16", "1 + x % 400", "200 + x % 3000", f"{part.gap(SELDOM)} ? 40000 : 5"]
    return f"u64 count = {part.one_of(*counts)};"


def malloc_and_free(part: Part) -> str:
    allocate, alignment = part.one_of(
        ("malloc(8 * count)", 8), ("malloc(8 * count)", 8), ("aligned_alloc(64, 64 * (count / 8 + 1))", 64)
    )
    return f"""
        {word_count(part)}
        u64 *block = (u64 *){allocate};{USE_BLOCK}
        volatile uintptr_t address = (uintptr_t)block;
        x += address % {alignment};
        free(block);"""


def calloc_and_free(part: Part) -> str:
    return f"""
        {word_count(part)}
        u64 *block = (u64 *)calloc(count, 8);
        ESCAPE(block);
        x += block[0] + block[count - 1];{USE_BLOCK}
        free(block);"""


def reallocation(part: Part) -> str:
    return f"""
        {word_count(part)}
        u64 *block = (u64 *)malloc(8 * count);{USE_BLOCK}
        u64 *other = (u64 *)malloc(24);
        ESCAPE(other);
        count = 1 + x % {part.one_of(8, 300)};
        block = (u64 *)realloc(block, 8 * count);
        x += block[0];
        free(other);{USE_BLOCK}
        free(block);"""


def new_and_delete(part: Part) -> str:
    return f"{word_count(part)}\nu64 *block = new u64[count];{USE_BLOCK}\ndelete[] block;"


def local_vector(part: Part) -> str:
    part.headers.append("vector")
    return f"""
        std::vector<u64> items;
        for (u64 left = 1 + x % {part.one_of(4, 40)}; left; left--) items.push_back(x = mix(x));
        x += items[x % items.size()];"""


def local_list(part: Part) -> str:
    part.headers.append("list")
    return """
        std::list<u64> items;
        for (u64 left = 1 + x % 6; left; left--) items.push_front(x = mix(x));
        for (u64 item : items) x = x * 3 + item;"""


def growing_vector(part: Part) -> str:
    part.headers.append("vector")
    results = part.variable("results", "std::vector<u64>")
    part.before_round.append(part.one_of(f"{results}.clear();", f"std::vector<u64>().swap({results});"))
    part.after_round.append(f"{part.result('appended')} = hash({results}.data(), 8 * {results}.size());")
    return f"if ({part.condition()}) {results}.push_back(x);"


def growing_map(part: Part) -> str:
    part.headers.append("map")
    totals, digest = part.variable("totals", "std::map<u64, u64>"), part.result("mapped")
    part.after_round.append(f"for (auto &entry : {totals}) {digest} = mix({digest} + entry.first) + entry.second;")
    part.after_round.append(f"if (salt % 4 == 0) {totals}.clear();")
    return f"{totals}[x % {part.one_of(4, 40)}] += x;"


def kept_block(part: Part) -> str:
    """Now and then a block outlives its iteration, and is freed after the round."""
    newest, digest = part.variable("newest", "u64 *"), part.result("kept")
    part.after_round.append(f"""
        while ({newest}) {{
            u64 *block = {newest};
            {digest} = mix({digest} + block[0]);
            memcpy(&{newest}, block + 1, 8);
            free(block);
        }}""")
    return f"""
        u64 count = 2 + x % {part.one_of(4, 200)};
        u64 *block = (u64 *)malloc(8 * count);{USE_BLOCK}
        if ({part.gap()}) {{
            memcpy(block + 1, &{newest}, 8);
            {newest} = block;
        }} else {{
            free(block);
        }}"""


def freed_later(part: Part) -> str:
    """An event swaps its block for one that an earlier iteration, an earlier round or the setup allocated."""
    count = part.one_of(1, 4)
    slots = part.array("slots", "u64 *", count, [Home.STATIC, Home.HEAP], watched=False)
    part.setup.append(f"for (int at = 0; at < {count}; at++) {slots}[at] = (u64 *)calloc(1, 8);")
    return f"""
        {word_count(part)}
        u64 *block = (u64 *)malloc(8 * count);{USE_BLOCK}
        {part.pointer("slot", "u64 *", part.gap(), "&block", f"&{slots}[x % {count}]")}
        u64 *old = *slot;
        *slot = block;
        x += old[0] + {part.one_of("0", f"{slots}[0][0]")};
        free(old);"""


FEATURES = [
    Feature(malloc_and_free, weight=2),
    *map(Feature, [calloc_and_free, reallocation, kept_block, freed_later]),
    Feature(new_and_delete, needs_cpp=True),
    # The headers of the containers take long to compile.
    *(Feature(build, weight=0.4, needs_cpp=True) for build in [local_vector, local_list, growing_vector, growing_map]),
]
