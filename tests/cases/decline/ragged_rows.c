// A sparse matrix times a vector: each row's bounds come from an array, and no load depends on itself.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: says bounds are read from an array
// expect: reason_code loop_bounds_from_array
// expect: instruction case+0x
// expect: never linked list
#include "../work.h"

enum { ROWS = 20000, LONGEST = 24 };

OPAQUE static void apply(int rows, double *out, const int *ends, const int *columns, const double *weights, const double *in) {
    FOR(row, rows) {
        double total = 0;
        for (int at = ends[row]; at < ends[row + 1]; at++) total += weights[at] * in[columns[at]];
        out[row] += total;
    }
}

int main(void) {
    int *lengths = random_ints(ROWS, LONGEST), *columns = random_ints(ROWS * LONGEST, ROWS);
    int *ends = calloc(ROWS + 1, sizeof *ends);
    double *weights = random_doubles(ROWS * LONGEST), *in = random_doubles(ROWS), *out = calloc(ROWS, sizeof *out);
    FOR(row, ROWS) ends[row + 1] = ends[row] + lengths[row] + 1;
    REPEAT(300) apply(ROWS, out, ends, columns, weights, in);
    print_checksum(out, ROWS * sizeof *out);
}
