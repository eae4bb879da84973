// build: gcc -O2 -g
// expect: reason_code iterations_conflict
// expect: says all_conflict.c:11) writes
// expect: says all_conflict.c:10) reads
#include "churn.h"

int main(void) {
    unsigned long *volatile values = calloc(2 * items + 1, sizeof *values);
    FOR(i, 2 * items) {
        unsigned long x = churn(values[i]);
        values[i + 1] = x + i;
    }
    print_checksum(values, 2 * items * sizeof *values);
}
