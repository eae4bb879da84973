/* Follows waste and oxygen down a river. Each reach starts from the water that the one before it let out.
   Shows: a true recurrence through memory with heavy iterations, which all conflict. It has no OpenMP form. */
#include <math.h>
#include "common.h"

struct water {
    double waste, oxygen;
};

struct reach {
    int upstream;
    double days, discharge;
    struct water outflow;
};

static struct water flow_through(struct water water, double days) {
    while (days > 0) {
        double decay = 0.3 * water.waste * (1 - exp(-water.oxygen / 2)), aeration = 0.4 * (9 - water.oxygen);
        double step = fmin(days, 1e-4 / (1 + decay));
        water.waste -= step * decay;
        water.oxygen += step * (aeration - decay);
        days -= step;
    }
    return water;
}

int main(int argc, char **argv) {
    int n = scaled(argc, argv, 27000);
    struct reach *reaches = calloc(n + 1, sizeof *reaches);
    reaches[0].outflow = (struct water){2, 8};
    for (int i = 1; i <= n; i++) {
        reaches[i].upstream = i - 1;
        reaches[i].days = 0.05 + 0.2 * next_random();
        reaches[i].discharge = 0.5 * next_random();
    }
    for (int i = 1; i <= n; i++) {
        struct water inflow = reaches[reaches[i].upstream].outflow;
        inflow.waste += reaches[i].discharge;
        reaches[i].outflow = flow_through(inflow, reaches[i].days);
    }
    print_checksum(reaches, (n + 1) * sizeof *reaches);
}
