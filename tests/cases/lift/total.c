// A sum that is carried across the outer loop, and so must come back in its register.
// build: gcc -O2
// build: gcc -O3
// build: clang -O2
// build: gcc -O0
// expect: accelerated
#include "../work.h"

OPAQUE static double trace_of_squares(int n, const double *a, const double *b) {
    double total = 0;
    FOR(i, n) FOR(j, n) {
        double sum = 0;
        FOR(k, n) sum += a[i * n + k] * b[k * n + j];
        total += sum * sum;
    }
    return total;
}

int main(void) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N);
    REPEAT(25) printf("%a\n", trace_of_squares(N, a, b)), a[round]++;
}
