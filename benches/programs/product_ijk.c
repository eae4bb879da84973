/* A matrix product, one dot product at a time. */
#include "common.h"

void multiply(int n, double *c, const double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n), *a = random_doubles(n * n), *b = random_doubles(n * n);
    multiply(n, c, a, b);
    print_checksum(c, n * n * sizeof *c);
}
