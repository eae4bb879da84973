/* Heat in a cube, with the sweep in a function of its own. */
#include "common.h"

__attribute__((noinline)) static void sweep(int n, double to[n][n][n], double from[n][n][n]) {
    for (int z = 1; z < n - 1; z++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                double around = from[z - 1][y][x] + from[z + 1][y][x] + from[z][y - 1][x] + from[z][y + 1][x] +
                                from[z][y][x - 1] + from[z][y][x + 1];
                to[z][y][x] = from[z][y][x] + 0.1 * (around - 6 * from[z][y][x]);
            }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    void *a = random_doubles(n * n * n), *b = random_doubles(n * n * n);
    for (int step = size_argument(argc, argv, 2); step > 0; step--) {
        sweep(n, b, a);
        sweep(n, a, b);
    }
    print_checksum(a, n * n * n * sizeof(double));
}
