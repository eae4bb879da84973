// The signs of several lanes, gathered into one integer.
// build: gcc -O2
// build: clang -O1
// expect: accelerated
#include <emmintrin.h>
#include "../work.h"

enum { GROUPS = 40000 };

OPAQUE static void pack(int n, int *restrict codes, const float *restrict levels, float limit) {
    FOR(i, n) {
        __m128 four = _mm_loadu_ps(levels + 4 * i);
        codes[i] = codes[i] * 3 + _mm_movemask_ps(four) + 16 * (_mm_movemask_ps(_mm_cmplt_ps(four, _mm_set1_ps(limit))) & 6);
    }
}

int main(int argc, char **argv) {
    float *levels = random_floats(4 * GROUPS);
    int *codes = calloc(GROUPS, sizeof *codes);
    FOR(i, 4 * GROUPS) levels[i] -= 0.5f;
    REPEAT(2500) pack(GROUPS + 1 - argc, codes, levels, 0.25f);
    print_checksum(codes, GROUPS * sizeof *codes);
}
