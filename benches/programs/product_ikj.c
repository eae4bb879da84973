/* A scaled matrix product, row by row. */
#include "common.h"

void multiply(int n, double scale, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i * n + j] += scale * a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n), *a = random_doubles(n * n), *b = random_doubles(n * n);
    multiply(n, argc * 0.75, c, a, b);
    print_checksum(c, n * n * sizeof *c);
}
