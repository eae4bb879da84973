/* A symmetric rank-k update of the lower triangle. */
#include "common.h"

void update(int n, double c[n][n], double a[n][n], double b[n][n]) {
    for (int row = 0; row < n; row++)
        for (int k = 0; k < n; k++)
            for (int column = 0; column <= row; column++) c[row][column] += a[row][k] * b[column][k];
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n), *a = random_doubles(n * n), *b = random_doubles(n * n);
    update(n, (void *)c, (void *)a, (void *)b);
    print_checksum(c, n * n * sizeof *c);
}
