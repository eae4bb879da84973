"""How deep and how large a nest is, and so how large its arrays are."""

from dataclasses import dataclass
from random import Random

from features import ENDS_AT_SENTINEL, MATH, READERS, SHARING, THREADS, Feature, Features

# Up to this size, the pitch has room for subscripts such as `2 * i` and `i + j`.
ROOMY_SIZE = 75
SLOW = {Feature.MATH_FUNCTIONS, Feature.ERRNO, Feature.TABLES, Feature.STRUCTS}


@dataclass(frozen=True)
class Shape:
    depth: int
    """A single loop runs over `n * n` cells, or `100 * n` if it is short."""
    size: int
    later_size: int
    pitch: int
    iterations: int

    @property
    def is_roomy(self) -> bool:
        return self.depth > 1 and self.pitch > 2 * max(self.size, self.later_size) + 2


def random_shape(random: Random, features: Features, is_patient: bool) -> Shape:
    """Without patience, a call must have enough work for Outboard's default threshold."""
    if Feature.SHORT_CALLS in features:
        size = random.randint(3, 40)
        return Shape(1, size, random.choice([size, random.randint(1, 40)]), 70, 100 * size)
    depths = [1, 1, 2, 2, 2, 3, 3]
    if features & (MATH | READERS | SHARING | THREADS | {Feature.STRUCTS, Feature.MIRROR}):
        depths = [1, 1, 1, 1, 2, 2, 2, 3]
    if Feature.TABLES in features:
        depths = [2, 2, 2, 3]
    if features & ENDS_AT_SENTINEL or Feature.MATH_FUNCTIONS in features or Feature.ERRNO in features:
        depths = [depth for depth in depths if depth < 3]
    depth = random.choice(depths)
    # Only a large nest is split over threads, whose absence a forked child must notice.
    is_large = (Feature.BARE_FORK in features or random.random() < 0.15) and not features & SLOW
    is_small = is_patient and random.random() < 0.7
    if depth == 3:
        size = random.randint(50, 64) if is_large else random.randint(24, 48) if is_small else random.randint(36, 56)
    elif is_large:
        size = random.randint(280, 340)
    else:
        size = random.randint(40, ROOMY_SIZE) if is_small else random.randint(120, 170)
    later_size = random.choice([size, random.randint(1, size + 8)])
    largest = max(size, later_size)
    pitch = (2 if largest <= ROOMY_SIZE and depth > 1 else 1) * largest + random.randint(5, 12)
    return Shape(depth, size, later_size, pitch, size ** max(depth, 2))
