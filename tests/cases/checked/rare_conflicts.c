// Now and then an iteration reads what a recent one has written, through a table, a column walk or a row.
// build: gcc -O2
// build: clang -O2
// expect: checked
#include "churn.h"

enum { TABLE = 512 };

OPAQUE static unsigned long look(const unsigned long *table, const unsigned long *column, long stride, unsigned long x) {
    FOR(k, 12) x = x * 7 + table[x >> 55] + *column, column += stride;
    return x;
}

int main(void) {
    unsigned long *all = calloc(2 * TABLE + items, sizeof *all), *results = all + 2 * TABLE;
    FOR(k, 2 * TABLE) all[k] = churn(k);
    FOR(i, items) {
        unsigned long x = churn(i);
        const unsigned long *table = x % 4001 == 0 ? results + i - TABLE : all;
        results[i] = x % 4003 == 0 ? look(table, all + i % 11, (2 * TABLE + i - 1 - i % 11) / 11, x) : look(table, all, 7, x);
    }
    print_checksum(results, items * sizeof *results);
}
