/* Alternating-direction implicit diffusion: a tridiagonal solve along each row, then along each column. */
#include "common.h"

static void diffuse(int steps, int n, double r, double u[n][n], double half[n][n], double upper[n][n], double rhs[n][n]) {
    for (int step = 0; step < steps; step++) {
        for (int y = 1; y < n - 1; y++) {
            upper[y][0] = rhs[y][0] = half[y][n - 1] = 0;
            for (int x = 1; x < n - 1; x++) {
                double pivot = 1 + 2 * r - r * upper[y][x - 1];
                upper[y][x] = r / pivot;
                rhs[y][x] = (u[y][x] + r * (u[y - 1][x] - 2 * u[y][x] + u[y + 1][x]) + r * rhs[y][x - 1]) / pivot;
            }
            for (int x = n - 2; x > 0; x--) half[y][x] = rhs[y][x] + upper[y][x] * half[y][x + 1];
        }
        for (int x = 1; x < n - 1; x++) {
            upper[0][x] = rhs[0][x] = u[n - 1][x] = 0;
            for (int y = 1; y < n - 1; y++) {
                double pivot = 1 + 2 * r - r * upper[y - 1][x];
                upper[y][x] = r / pivot;
                rhs[y][x] = (half[y][x] + r * (half[y][x - 1] - 2 * half[y][x] + half[y][x + 1]) + r * rhs[y - 1][x]) / pivot;
            }
            for (int y = n - 2; y > 0; y--) u[y][x] = rhs[y][x] + upper[y][x] * u[y + 1][x];
        }
    }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    void *u = random_doubles(n * n), *half = random_doubles(n * n);
    diffuse(size_argument(argc, argv, 2), n, 0.1 * argc, u, half, malloc(n * n * 8), malloc(n * n * 8));
    print_checksum(u, n * n * sizeof(double));
}
