"""Puts the parts of a program together as C or C++."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from part import Part
from program import Program

LOOP_FUNCTION = "hot_loop"


@dataclass(frozen=True)
class Loop:
    """A way to visit the iterations in order. Its head defines `i` and `x`."""

    head: str
    tail: str = "}"
    declarations: str = ""
    setup: str = ""
    break_statement: str = "break;"


@dataclass(frozen=True)
class Source:
    text: str
    flags: list[str]


def choose_loop(random: Random) -> Loop:
    index, width = random.choice(["long", "long", "int", "unsigned"]), random.choice([3, 16, 100])
    counted = Loop(f"for ({index} i = 0; i < ({index})count; i++) {{\nu64 x = input[i];")
    others = [
        Loop("for (long i = 0; i < trips; i++) {\nu64 x = inputs[i];"),
        Loop("for (const u64 *next = input; next != input + count; next++) {\nlong i = next - input;\nu64 x = *next;"),
        Loop("for (long remaining = count; remaining--;) {\nlong i = count - 1 - remaining;\nu64 x = input[i];"),
        Loop("for (long i = 0; input[i]; i++) {\nu64 x = input[i];"),
        Loop(
            head="""
                for (struct node *node = &nodes[order[0]]; node != &nodes[order[count]]; node = node->next) {
                    long i = node->index;
                    u64 x = input[i];""",
            declarations="static struct node { struct node *next; long index; } *nodes;",
            setup="""
                nodes = (struct node *)calloc(size + 1, sizeof *nodes);
                for (long at = 0; at < size; at++) {
                    nodes[order[at]].next = &nodes[order[at + 1]];
                    nodes[order[at]].index = at;
                }""",
        ),
        Loop(
            head=f"""
                for (long block = 0; block < count; block += {width}) {{
                    for (long i = block; i < block + {width} && i < count; i++) {{
                        u64 x = input[i];""",
            tail="}\n}\nafter_nest:;",
            break_statement="goto after_nest;",
        ),
    ]
    return counted if random.random() < 0.45 else random.choice(others)


def indent(text: str) -> str:
    """Lays the lines out by their braces, with a blank line after each definition."""
    lines, depth, follows_head = [], 0, False
    for line in filter(None, map(str.strip, text.splitlines())):
        lines.append("    " * (depth - line.startswith("}") + follows_head) + line)
        depth += line.count("{") - line.count("}")
        follows_head = line.startswith("for") and line.endswith(")")
        if depth == 0 and line.startswith("}"):
            lines.append("")
    return "\n".join(lines)


def attempt(statements: str, catches: str) -> str:
    return f"try {{\n{statements}\n}} {catches}" if catches else statements


def source(program: Program) -> Source:
    loop = choose_loop(Random(f"{program.seed} loop"))
    parts, body = [], []
    for tag, feature in enumerate(program.features, 1):
        # Each part draws from a generator of its own, so that dropping one leaves the others as they were.
        random = Random(f"{program.seed} {feature.name} {tag == len(program.features)}")
        part = Part(random, tag, program.capacity, loop.break_statement)
        statements = feature.build(part)
        part.declare_plants(statements)
        if not part.before_loop and not part.jumps and part.chance(0.25):
            statements = f"x = {part.function('u64', 'part', 'long i, u64 x', f'{statements} return x;')}(i, x);"
        parts.append(part)
        body.append(f"{{ /* {feature.name} */\n{statements}\n}}")

    def section(of: Callable[[Part], list[str]]) -> str:
        return "\n".join(line for part in parts for line in of(part))

    whole_loop = "\n".join([loop.head, *body, loop.tail])
    text = f"""
        /* Seed {program.seed} of tests/fuzz_checked. */
        {section(lambda part: [f"#include <{header}>" for header in part.headers])}
        #include "runtime.h"
        const long capacity = {program.capacity};
        const u64 seed = {program.seed};
        {loop.declarations}
        {section(lambda part: part.declarations)}
        NOINLINE long {LOOP_FUNCTION}(const u64 *input, long count) {{
            {section(lambda part: part.before_loop)}
            {attempt(whole_loop, section(lambda part: part.loop_catches))}
            {section(lambda part: part.after_loop)}
            return -1;
        }}
        long play(void) {{
            volatile long result = -2;
            {attempt(f"result = {LOOP_FUNCTION}(inputs, trips);", section(lambda part: part.caller_catches))}
            return result;
        }}
        void setup(void) {{
            {loop.setup}
            {section(lambda part: part.setup)}
        }}
        void prepare(void) {{
            {section(lambda part: part.before_round)}
        }}
        void conclude(void) {{
            {section(lambda part: part.after_round)}
        }}"""
    return Source(indent(text), sorted({flag for part in parts for flag in part.flags}))
