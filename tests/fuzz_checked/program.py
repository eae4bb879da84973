"""What a seed stands for: a program's features, its compiler, and the settings of its run."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import allocation
import carried
import company
import conflicts
import effects
import exits
import handlers
import pointers
import scratch
import stale
import stores
import work
from part import Feature

# Groups of features, each with its weight. Ordinary features let chunks commit, and planted ones get in their way.
Groups = list[tuple[list[Feature], float]]
PRIVATE: Groups = [(work.FEATURES, 1)]
ORDINARY: Groups = [(stores.FEATURES, 2), (scratch.FEATURES, 3), (carried.FEATURES, 5), (allocation.FEATURES, 1.5)]
PLANTED: Groups = [
    (conflicts.FEATURES, 9),
    (pointers.FEATURES, 3),
    (stale.FEATURES, 2),
    (exits.FEATURES, 2),
    (handlers.FEATURES, 2),
    (effects.FEATURES, 2.5),
    (company.FEATURES, 2.5),
]
# The weights of 0 to 3 features of each sort. Each is one more reason for no chunk to commit, so most programs get few.
COUNT_WEIGHTS = [(PRIVATE, [1, 12, 6, 1]), (ORDINARY, [7, 8, 4, 1]), (PLANTED, [4, 12, 3, 1])]
FEATURES = {feature.name: feature for group, _ in [*PRIVATE, *ORDINARY, *PLANTED] for feature in group}

LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O3", "-Os", "-O2 -march=native", "-O3 -march=native"]
# Each with the share of programs that get it.
OPTIONS = {
    "-fno-omit-frame-pointer": 0.3,
    "-fstack-protector-all": 0.15,
    "-fstack-protector-strong": 0.15,
    "-fcf-protection": 0.15,
    "-fno-plt": 0.1,
    "-funroll-loops": 0.1,
}
# With the largest, a run has only a few calls, and the loop must be joined in the middle of one.
CAPACITIES = {60: 1, 300: 3, 1000: 5, 4000: 4, 100000: 1}
CHUNK_ITERATIONS = [1, 1, 2, 3, 4, 5, 8, 16, 33, 100]
CLANG_VERSION = next((version for version in ["-19", ""] if shutil.which(f"clang{version}")), None)


@dataclass(frozen=True)
class Program:
    seed: int
    features: tuple[Feature, ...]
    """In the order of the loop's body. The last one stores the iteration's result."""
    capacity: int
    is_cpp: bool
    compiler: str
    flags: tuple[str, ...]
    threads: int
    chunk_iterations: int


def fits(feature: Feature, others: Sequence[Feature]) -> bool:
    return not any(other == feature or other.claims & feature.claims for other in others)


def draw(random: Random, group: list[Feature]) -> Feature:
    return random.choices(group, [feature.weight for feature in group])[0]


def choose_features(random: Random, required: Sequence[Feature]) -> tuple[Feature, ...]:
    chosen = list(required)
    for groups, weights in COUNT_WEIGHTS:
        for _ in range(random.choices(range(len(weights)), weights)[0]):
            group, _ = random.choices(groups, [weight for _, weight in groups])[0]
            feature = draw(random, group)
            if fits(feature, chosen):
                chosen.append(feature)
    random.shuffle(chosen)
    return (*chosen, draw(random, stores.CLOSING))


def generate(seed: int, required: Sequence[Feature] = ()) -> Program:
    random = Random(seed)
    features = choose_features(random, required)
    is_cpp = random.random() < 0.03 or any(feature.needs_cpp for feature in features)
    compiler = "g++" if is_cpp else "gcc"
    if random.random() < 0.35 and CLANG_VERSION is not None:
        compiler = f"clang{'++' * is_cpp}{CLANG_VERSION}"
    flags = random.choice(LEVELS).split() + random.choice(["-fPIE -pie", "-fno-pie -no-pie", "-fPIC -pie"]).split()
    flags += [option for option, share in OPTIONS.items() if random.random() < share]
    capacity = random.choices(list(CAPACITIES), list(CAPACITIES.values()))[0]
    return Program(
        seed=seed,
        features=features,
        capacity=max(capacity, *(feature.least_capacity for feature in features)),
        is_cpp=is_cpp,
        compiler=compiler,
        flags=tuple(flags),
        threads=random.choice([2, 2, 3, 4, random.randint(2, 16), random.randint(5, 16)]),
        chunk_iterations=random.choice(CHUNK_ITERATIONS),
    )


def without(program: Program, feature: Feature) -> Program:
    """The other features stay as they were, and the closing store stays in any case."""
    *others, closing = program.features
    return replace(program, features=(*(other for other in others if other != feature), closing))
