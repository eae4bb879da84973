// One short loop, called from code that cannot be lifted, with lengths, scales and overlaps that change.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
// expect: uses short calls
#include "../work.h"

OPAQUE static void blend(long n, float scale, float *restrict y, const float *restrict x) {
    for (long i = 0; i < n; i++) y[i] = y[i] * 0.5f + scale * x[i];
}

OPAQUE static void shift(long n, float *y, const float *x) {
    for (long i = 0; i < n; i++) y[i] = x[i] * 0.75f + 1;
}

int main(void) {
    static float x[4096], y[4096];
    FOR(i, 4096) x[i] = next_random();
    REPEAT(400000) {
        int pick = rand();
        blend(pick % 16 ? 900 + pick % 200 : pick % 37, pick % 7, y + pick % 13, x + pick % 5);
        shift(1000, y + 2000, pick % 64 ? x : y + 1995 + pick / 64 % 10);
    }
    print_checksum(y, sizeof y);
}
