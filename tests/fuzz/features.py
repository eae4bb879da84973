"""What a program may do beyond a plain nest, and which of these a seed combines."""

from collections.abc import Iterable
from enum import StrEnum, auto
from random import Random


class Feature(StrEnum):
    # In the nest's source.
    FORTRAN = auto()
    TABLES = auto()
    SHORT_CALLS = auto()
    MATH_FUNCTIONS = auto()
    MATH_MACROS = auto()
    ERRNO = auto()
    FLAGS = auto()
    STRUCTS = auto()
    EXITS = auto()
    VECTOR = auto()
    LAMBDA = auto()
    # Ways to read a value that the nest sometimes writes.
    LIVE_OUT = auto()
    CATCH = auto()
    DESTRUCTOR = auto()
    SETJMP = auto()
    KEPT_POINTER = auto()
    NARROW_READ = auto()
    COLD_PATH = auto()
    # In the data.
    NANS = auto()
    INFINITIES = auto()
    DENORMALS = auto()
    MIRROR = auto()
    # Cells next to the nest's that are not its own.
    INTERLEAVED = auto()
    PAST_EXIT = auto()
    SEALED_TAIL = auto()
    # In the process.
    PTHREAD = auto()
    C11_THREAD = auto()
    FORK = auto()
    BARE_FORK = auto()
    PROTECTED_PAGES = auto()
    SHORT_FILE = auto()
    COROUTINE = auto()
    IN_HANDLER = auto()
    IDLE_ALTSTACK = auto()
    SECCOMP = auto()
    CANCEL = auto()


Features = frozenset[Feature]

MATH = frozenset({Feature.MATH_FUNCTIONS, Feature.MATH_MACROS, Feature.ERRNO})
SPECIAL_VALUES = frozenset({Feature.NANS, Feature.INFINITIES, Feature.DENORMALS})
NEEDS_FLOATS = MATH | SPECIAL_VALUES | {Feature.FLAGS}
UNWINDS = frozenset({Feature.CATCH, Feature.DESTRUCTOR, Feature.VECTOR})
NEEDS_CPP = UNWINDS | {Feature.LAMBDA}
READERS = frozenset(
    {Feature.LIVE_OUT, Feature.CATCH, Feature.DESTRUCTOR, Feature.SETJMP}
    | {Feature.KEPT_POINTER, Feature.NARROW_READ, Feature.COLD_PATH}
)
ENDS_AT_SENTINEL = frozenset({Feature.PAST_EXIT, Feature.SEALED_TAIL})
SHARING = ENDS_AT_SENTINEL | {Feature.INTERLEAVED}
THREADS = frozenset({Feature.PTHREAD, Feature.C11_THREAD})
COMPANY = THREADS | {Feature.FORK, Feature.BARE_FORK}
FAULTS = frozenset({Feature.PROTECTED_PAGES, Feature.SHORT_FILE})
SMALL_STACKS = frozenset({Feature.COROUTINE, Feature.IN_HANDLER})
CALLS_LIBRARIES = MATH | UNWINDS | {Feature.TABLES, Feature.SETJMP, Feature.FLAGS}
ONLY_IN_C = NEEDS_CPP | READERS - {Feature.LIVE_OUT} | {Feature.TABLES, Feature.ERRNO, Feature.STRUCTS}

# A program has at most one of each.
ALTERNATIVES = [READERS, SHARING, COMPANY, FAULTS, SMALL_STACKS | {Feature.IDLE_ALTSTACK}]

# No program has a feature from both sides, since it would be illegal, racy or meaningless.
CONFLICTS: list[tuple[Iterable[Feature], Iterable[Feature]]] = [
    # Fortran's arguments may not overlap.
    ([Feature.FORTRAN], ONLY_IN_C | {Feature.MIRROR}),
    ([Feature.SHORT_CALLS], CALLS_LIBRARIES | READERS | SHARING | {Feature.STRUCTS, Feature.EXITS}),
    # The tables are global, and a jump could pass the sentinel.
    ([Feature.TABLES], THREADS | ENDS_AT_SENTINEL),
    ([Feature.EXITS], ENDS_AT_SENTINEL),
    ([Feature.SEALED_TAIL], COMPANY),
    # A long jump may not pass a destructor, and the unwinder and the allocator need room and system calls.
    (UNWINDS, FAULTS | SMALL_STACKS | {Feature.SETJMP, Feature.SECCOMP}),
    (FAULTS, [Feature.IN_HANDLER, Feature.IDLE_ALTSTACK, Feature.MIRROR]),
    ([Feature.SECCOMP], COMPANY | FAULTS | {Feature.IN_HANDLER, Feature.CANCEL}),
    # Library functions may not be cancelled at any instruction, and the thread would be a third party.
    ([Feature.CANCEL], CALLS_LIBRARIES | READERS | SHARING | {Feature.EXITS}),
]

# Seeds take these in turn, so that any 80 in a row have each feature in both modes.
LEADS: list[Feature | None] = [*Feature, None, None, None, None]
# The chance of each other feature. Those that cost compile time or are seldom accelerated are rarer.
CHANCES = {
    Feature.FORTRAN: 0.2,
    Feature.TABLES: 0.15,
    Feature.NANS: 0.2,
    Feature.INFINITIES: 0.1,
    Feature.DENORMALS: 0.1,
    Feature.MATH_MACROS: 0.05,
    Feature.VECTOR: 0.0,
}
USUAL_CHANCE = 0.015


def fits(feature: Feature, chosen: set[Feature]) -> bool:
    rivals = {rival for group in ALTERNATIVES if feature in group for rival in group}
    for one, other in CONFLICTS:
        rivals.update(other if feature in one else one if feature in other else [])
    return not (rivals - {feature}) & chosen


def combine(random: Random, turn: int, required: list[Feature]) -> Features:
    """The required features, or else this turn's, and a few others that fit."""
    chosen: set[Feature] = set()
    lead = LEADS[turn % len(LEADS)]
    others = [feature for feature in Feature if random.random() < CHANCES.get(feature, USUAL_CHANCE)]
    random.shuffle(others)
    for feature in [*(required or ([lead] if lead else [])), *others]:
        if not fits(feature, chosen):
            continue
        wider = chosen | {feature}
        if feature in (Feature.INTERLEAVED, Feature.PAST_EXIT) and not COMPANY & {*chosen, *required}:
            companions = [companion for companion in sorted(COMPANY) if fits(companion, wider | {*required})]
            if not companions:
                continue
            wider.add(random.choice(companions))
        chosen = wider
    return frozenset(chosen)
