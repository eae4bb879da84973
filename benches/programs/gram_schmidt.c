/* Modified Gram-Schmidt on the columns of a matrix. */
#include <math.h>
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    double(*q)[n] = random_doubles((size_t)n * n), (*r)[n] = calloc(n, sizeof *r);
    for (int done = 0; done < n; done++) {
        double square = 0;
        for (int row = 0; row < n; row++) square += q[row][done] * q[row][done];
        r[done][done] = sqrt(square);
        for (int row = 0; row < n; row++) q[row][done] /= r[done][done];
        for (int column = done + 1; column < n; column++) {
            double along = 0;
            for (int row = 0; row < n; row++) along += q[row][done] * q[row][column];
            r[done][column] = along;
            for (int row = 0; row < n; row++) q[row][column] -= along * q[row][done];
        }
    }
    print_checksum(q, sizeof *q * n);
    print_checksum(r, sizeof *r * n);
}
