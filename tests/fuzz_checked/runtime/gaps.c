/* Decides in which iterations the planted events happen. They are data, so a conflict need not take a new path. */
#include "internal.h"

enum { MOST_PLANTS = 64 };

static struct plant {
    u16 *gaps;
    int rate, nearest, farthest;
    long onset; /* In iterations from the start of the run. */
    int has_happened;
} plants[MOST_PLANTS];
static int count;

const u16 *plant(int rate, int nearest, int farthest, int onset) {
    require(count < MOST_PLANTS, "plant");
    plants[count] = (struct plant){calloc(size, sizeof(u16)), rate, nearest, farthest, rounds * size * onset / 100, 0};
    return plants[count++].gaps;
}

static void place(struct plant *plant, long at) {
    long distance = plant->nearest + (u32)random_bits() % (u32)(plant->farthest - plant->nearest + 1);
    plant->gaps[at] = distance < at ? distance : at;
    plant->has_happened = 1;
}

static long next_step(int rate) { return 1 + (u32)random_bits() % (u32)(2 * rate - 1); }

void place_gaps(void) {
    for (struct plant *plant = plants; plant < plants + count; plant++) {
        long first = plant->onset - round_number * size;
        if (first < 1) first = 1;
        if (plant->has_happened) memset(plant->gaps, 0, size * sizeof(u16));
        if (first >= trips || (plant->rate == ONCE && plant->has_happened)) continue;
        if (plant->rate == ONCE || plant->rate == EACH_ROUND) {
            place(plant, first + random_bits() % (trips - first));
            continue;
        }
        for (long at = first + random_bits() % plant->rate; at < trips; at += next_step(plant->rate)) place(plant, at);
    }
}
