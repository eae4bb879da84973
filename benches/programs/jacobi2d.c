/* Jacobi's method on a square plate. */
#include "common.h"

static void relax(int steps, int n, double now[n][n], double next[n][n]) {
    for (int step = 0; step < steps; step++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                next[y][x] = 0.2 * (now[y - 1][x] + now[y][x - 1] + now[y][x] + now[y][x + 1] + now[y + 1][x]);
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++)
                now[y][x] = 0.2 * (next[y - 1][x] + next[y][x - 1] + next[y][x] + next[y][x + 1] + next[y + 1][x]);
    }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    void *now = random_doubles(n * n), *next = random_doubles(n * n);
    relax(size_argument(argc, argv, 2), n, now, next);
    print_checksum(now, n * n * sizeof(double));
}
