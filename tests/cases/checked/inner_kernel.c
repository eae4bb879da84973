// The loop allocates, so it has no proof. The small product inside it has one.
// build: gcc -O2
// expect: checked
// expect: kernels inside
#include "churn.h"

enum { SIDE = 32, CELLS = SIDE * SIDE };

int main(void) {
    double *a = random_doubles(CELLS + items), *b = random_doubles(CELLS), *results = calloc(items, sizeof *results);
    volatile int side = SIDE;
    FOR(i, items / 4) {
        double *c = calloc(CELLS, sizeof *c);
        product(side, c, a + i, b);
        results[i] = c[churn(i) % CELLS];
        free(c);
    }
    print_checksum(results, items * sizeof *results);
}
