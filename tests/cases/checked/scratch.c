// Scratch on the stack, on the heap and in static storage, of which a rare iteration reads what an earlier one has left.
// build: gcc -O2
// build: gcc -O3 -fno-omit-frame-pointer
// expect: checked
#include "churn.h"

static unsigned long in_static[24];

OPAQUE static unsigned long stir(unsigned long *scratch, unsigned long x) {
    int used = 8 + x % 16;
    FOR(k, used) scratch[k] = x * (k + 3);
    return scratch[x % 997 ? x / 7 % used : 23];
}

int main(void) {
    unsigned long *results = calloc(items, sizeof *results), *on_heap = calloc(24, 8), on_stack[24] = {0};
    FOR(i, items) results[i] = stir(on_heap, stir(in_static, stir(on_stack, churn(i))));
    print_checksum(results, items * sizeof *results), print_checksum(on_stack, sizeof on_stack);
    print_checksum(on_heap, sizeof on_stack), print_checksum(in_static, sizeof in_static);
}
