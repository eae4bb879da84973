// An imperfect triangular nest with a sum in a register.
// build: gcc -O0
// build: gcc -O1
// build: gcc -O2
// build: gcc -O3
// build: gcc -O3 -mavx2 -mfma
// build: clang -O0
// build: clang -O2
// build: clang -O3 -mavx2 -mfma
// expect: accelerated
#include "../work.h"

OPAQUE static void symmetric(int n, double c[n][n], double a[n][n], double b[n][n]) {
    FOR(i, n) FOR(j, n) {
        double below = 0;
        FOR(k, i) {
            c[k][j] += b[i][j] * a[i][k];
            below += b[k][j] * a[i][k];
        }
        c[i][j] = 0.5 * c[i][j] + b[i][j] * a[i][i] + below;
    }
}

int main(void) {
    void *c = random_doubles(N * N), *a = random_doubles(N * N), *b = random_doubles(N * N);
    REPEAT(25) symmetric(N, c, a, b);
    print_checksum(c, N * N * 8);
}
