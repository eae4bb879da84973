// Global arrays of fixed size, two products in a row, and no function of their own.
// build: gcc -O0
// build: gcc -O1
// build: gcc -O2
// build: gcc -O3
// build: gcc -O3 -mavx2 -mfma
// build: clang -O0
// build: clang -O2
// build: clang -O3 -mavx2 -mfma
// build: gcc -O2 -no-pie -fno-pie
// expect: accelerated
#include "../work.h"

static float a[411][397], b[397][405], ab[411][405], c[405][399], out[411][399];

int main(void) {
    FOR(i, 411) FOR(j, 397) a[i][j] = (float)(i * j % 13) / 13;
    memcpy(b, random_floats(397 * 405), sizeof b);
    memcpy(c, random_floats(405 * 399), sizeof c);
    REPEAT(6) {
        FOR(i, 411) FOR(k, 397) FOR(j, 405) ab[i][j] += a[i][k] * b[k][j];
        FOR(i, 411) FOR(j, 399) {
            out[i][j] *= 0.5f;
            FOR(k, 405) out[i][j] += ab[i][k] * c[k][j];
        }
    }
    print_checksum(out, sizeof out);
}
