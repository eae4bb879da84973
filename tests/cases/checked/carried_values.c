// Counters that wrap, a position in an output, sums, an extremum with its position, and a histogram.
// build: gcc -O2
// build: gcc -O0
// build: clang -O3
// expect: checked
#include "churn.h"

int main(void) {
    static long bins[61];
    static double cells[37];
    unsigned long *kept = calloc(items, sizeof *kept), least = -1, total = 0;
    int row = 0, column = 0, count = 0, where = -1;
    double sum = 0;
    FOR(i, items) {
        unsigned long x = churn(1000 * row + column);
        if (++column == 77) column = 0, row++;
        if (x % 5 == 0) kept[count++] = x;
        if (x < least) least = x, where = i;
        total += x >> 9, bins[x % 61]++;
        sum += 1.0 / (x % 1000 + 1), cells[x % 37] += sqrt(x % 999);
    }
    printf("%d %d %d %d %lx %lx %a\n", row, column, count, where, least, total, sum);
    print_checksum(kept, count * sizeof *kept), print_checksum(bins, sizeof bins), print_checksum(cells, sizeof cells);
}
