/* The correlation between every two columns of a table of observations. */
#include <math.h>
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    double(*table)[n] = random_doubles((size_t)n * n), (*result)[n] = calloc(n, sizeof *result);
    for (int column = 0; column < n; column++) {
        double total = 0, square = 0;
        for (int row = 0; row < n; row++) total += table[row][column];
        for (int row = 0; row < n; row++) {
            table[row][column] -= total / n;
            square += table[row][column] * table[row][column];
        }
        for (int row = 0; row < n; row++) table[row][column] /= sqrt(square);
    }
    for (int first = 0; first < n; first++)
        for (int second = first; second < n; second++) {
            for (int row = 0; row < n; row++) result[first][second] += table[row][first] * table[row][second];
            result[second][first] = result[first][second];
        }
    print_checksum(result, sizeof *result * n);
}
