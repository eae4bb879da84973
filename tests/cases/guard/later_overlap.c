// The output overlaps an input in later calls only.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// expect: accelerated
#include "../work.h"

int main(void) {
    double *c = calloc(3 * N * N, 8), *a = random_doubles(N * N), *b = random_doubles(N * N);
    FOR(i, N * N) a[i] /= N, b[i] /= N;
    REPEAT(20) product(N, c, a, b);
    product(N, c + 1, c, b);
    product(N, c + N * N - 1, a, c);
    product(N, c, c, b);
    print_checksum(c, 3 * N * N * 8);
}
