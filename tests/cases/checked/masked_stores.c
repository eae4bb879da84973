// Stores under a mask, which leave the other lanes as they are.
// build: gcc -O3 -mavx2
// expect: checked
#include "churn.h"

OPAQUE static void mark(int *restrict row, const int *restrict levels, int least, int width) {
    FOR(k, width) if (levels[k] > least) row[k] = k + least;
}

int main(void) {
    int *rows = malloc(items * 16 * sizeof *rows), levels[16];
    volatile int width = 16;
    FOR(k, 16) levels[k] = churn(k) % 100;
    FOR(k, items * 16) rows[k] = k;
    FOR(i, items) mark(rows + 16 * i, levels, churn(i) % 100, width);
    print_checksum(rows, items * 16 * sizeof *rows);
}
