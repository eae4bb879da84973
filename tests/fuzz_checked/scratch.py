"""Features whose iterations all use the same memory, but leave nothing in it for each other."""

from part import INTEGERS, Feature, Home, Part


def use_scratch(part: Part, home: Home) -> str:
    kind, count = part.one_of(*INTEGERS), part.one_of(1, 4, 16, 60)
    cells = part.array("scratch", kind, count, [home])
    # If the length varies, what is left at the end was written by several iterations.
    body = f"""
        u64 count = {part.one_of(str(count), f"1 + x % {count}")};
        for (u64 at = 0; at < count; at++) cells[at] = ({kind})(x = mix(x));
        BARRIER();
        x += cells[x % count];
        x += cells[(x >> 20) % count];"""
    if part.chance(0.5):
        return f"{kind} *cells = {cells};{body}"
    return f"x = {part.function('u64', 'use', f'{kind} *cells, u64 x', f'{body} return x;')}({cells}, x);"


def frame_scratch(part: Part) -> str:
    return use_scratch(part, Home.FRAME)


def heap_scratch(part: Part) -> str:
    return use_scratch(part, Home.HEAP)


def static_scratch(part: Part) -> str:
    return use_scratch(part, Home.STATIC)


def thread_local_scratch(part: Part) -> str:
    return use_scratch(part, Home.THREAD_LOCAL)


def stack_scratch(part: Part) -> str:
    """In a leaf function, a small array lies in the red zone."""
    count = part.one_of(4, 12, 100, 3000)
    body = f"""
        volatile u64 cells[{count}] __attribute__((aligned({part.one_of(8, 16, 64)})));
        u64 first = x % {count}, second = (x >> 20) % {count};
        cells[first] = x;
        cells[second] = ~x;
        return cells[first] * 3 + (x >> 7);"""
    return f"x = {part.function('u64', 'juggle', 'u64 x', body)}(x);"


def by_reference(part: Part) -> str:
    """Arguments are passed as Fortran passes them."""
    argument, answer = (part.scalar(stem, homes=[Home.FRAME]) for stem in ["argument", "answer"])
    function = part.function("void", "solve", "const u64 *argument, u64 *answer", "*answer = mix(*argument);")
    return f"{argument} = x;\n{function}(&{argument}, &{answer});\nx ^= {answer};"


def restored_cell(part: Part) -> str:
    """Like a reference count, it is read first, and left as it was found."""
    counts = part.array("counts", "u32", 8)
    return f"""
        u32 *count = &{counts}[{part.one_of("0", "x % 8")}];
        ++*count;
        BARRIER();
        x = mix(x + *count);
        --*count;"""


FEATURES = [
    *map(Feature, [frame_scratch, heap_scratch, static_scratch, thread_local_scratch, stack_scratch]),
    *map(Feature, [by_reference, restored_cell]),
]
