/* Nine-point smoothing with a coefficient for each cell. The two grids swap roles at each step. */
#include "common.h"

int main(int argc, char **argv) {
    long n = size_argument(argc, argv, 1), steps = size_argument(argc, argv, 2);
    double *u = random_doubles(n * n), *v = random_doubles(n * n), *rate = random_doubles(n * n);
    for (long step = 0; step < steps; step++) {
        for (long y = 1; y < n - 1; y++)
            for (long x = 1; x < n - 1; x++) {
                long at = y * n + x;
                double sides = u[at - n] + u[at - 1] + u[at + 1] + u[at + n];
                double corners = u[at - n - 1] + u[at - n + 1] + u[at + n - 1] + u[at + n + 1];
                v[at] = u[at] + rate[at] * (0.2 * sides + 0.05 * corners - u[at]);
            }
        double *spare = u;
        u = v;
        v = spare;
    }
    print_checksum(u, n * n * sizeof *u);
}
