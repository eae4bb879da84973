/* Heat along a rod. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), steps = size_argument(argc, argv, 2);
    double *heat = random_doubles(n), *half = random_doubles(n);
    for (int step = 0; step < steps; step++) {
        for (int x = 1; x < n - 1; x++) half[x] = 0.25 * (heat[x - 1] + heat[x + 1]) + 0.5 * heat[x];
        for (int x = 1; x < n - 1; x++) heat[x] = 0.25 * (half[x - 1] + half[x + 1]) + 0.5 * half[x];
    }
    print_checksum(heat, n * sizeof *heat);
}
