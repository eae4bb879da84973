/* Gauss-Seidel sweeps, in place, over nine points. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), sweeps = size_argument(argc, argv, 2);
    double(*u)[n] = random_doubles((size_t)n * n);
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                double sides = u[y - 1][x] + u[y][x - 1] + u[y][x + 1] + u[y + 1][x];
                u[y][x] = (4 * sides + u[y - 1][x - 1] + u[y - 1][x + 1] + u[y + 1][x - 1] + u[y + 1][x + 1]) / 20;
            }
    print_checksum(u, sizeof *u * n);
}
