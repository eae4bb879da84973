/* The largest singular value of a matrix. The outer loop prints, so only the nests in it can be lifted. */
#include <math.h>
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), rounds = size_argument(argc, argv, 2);
    double *a = random_doubles((size_t)n * n), *v = random_doubles(n), *u = random_doubles(n);
    for (int round = 0; round < rounds; round++) {
        for (int row = 0; row < n; row++) {
            u[row] = 0;
            for (int column = 0; column < n; column++) u[row] += a[row * n + column] * v[column];
        }
        for (int column = 0; column < n; column++) {
            v[column] = 0;
            for (int row = 0; row < n; row++) v[column] += a[row * n + column] * u[row];
        }
        double square = 0;
        for (int at = 0; at < n; at++) square += v[at] * v[at];
        for (int at = 0; at < n; at++) v[at] /= sqrt(square);
        if (round % 100 == 0) printf("%a\n", square);
    }
    print_checksum(v, n * sizeof *v);
}
