/* Doolittle's LU factorisation, row by row, without pivoting. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    double(*a)[n] = random_doubles((size_t)n * n);
    for (int row = 0; row < n; row++) a[row][row] += n;
    for (int row = 0; row < n; row++) {
        for (int column = 0; column < row; column++) {
            for (int k = 0; k < column; k++) a[row][column] -= a[row][k] * a[k][column];
            a[row][column] /= a[column][column];
        }
        for (int column = row; column < n; column++)
            for (int k = 0; k < row; k++) a[row][column] -= a[row][k] * a[k][column];
    }
    print_checksum(a, sizeof *a * n);
}
