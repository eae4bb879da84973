// The bits of computed floats, NaNs among them, used as integers.
// build: gcc -O2
// build: clang -O2
// expect: accelerated
#include "../work.h"

enum { COUNT = 200000 };

OPAQUE static void keys(long n, uint64_t *key, const double *x, const double *y) {
    for (long i = 0; i < n; i++) {
        double ratio = x[i] / y[i] * x[i] + y[i];
        uint64_t bits;
        memcpy(&bits, &ratio, 8);
        key[i] += bits ^ bits >> 51;
    }
}

int main(void) {
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT);
    uint64_t *key = calloc(COUNT, sizeof *key);
    FOR(k, 3000) x[k * 7] = k % 3 ? nan("7") : 0, y[k * 21] = k % 2 ? -nan("9") : 0;
    REPEAT(600) keys(COUNT, key, x, y);
    print_checksum(key, COUNT * sizeof *key);
}
