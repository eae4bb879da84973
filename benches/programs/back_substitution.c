/* Solves an upper triangular system for many right-hand sides, counting down. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    double(*u)[n] = random_doubles((size_t)n * n), (*x)[n] = random_doubles((size_t)n * n);
    for (int row = 0; row < n; row++) u[row][row] += n;
    for (int side = 0; side < n; side++)
        for (int row = n - 1; row >= 0; row--) {
            double rest = x[side][row];
            for (int known = row + 1; known < n; known++) rest -= u[row][known] * x[side][known];
            x[side][row] = rest / u[row][row];
        }
    print_checksum(x, sizeof *x * n);
}
