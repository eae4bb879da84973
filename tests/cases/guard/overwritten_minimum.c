// A minimum with a NaN raises invalid, even if its result is overwritten at once.
// build: gcc -O1
// build: clang -O2
// expect: accelerated
#include "../work.h"

__attribute__((noinline)) void last_minima(int n, double *out, const double *a, const double *b) {
    FOR(i, n) FOR(j, n) out[i] = a[j * n + i] < b[j] ? a[j * n + i] : b[j];
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *b = random_doubles(N), *out = calloc(N, 8);
    FOR(t, 12000) {
        a[17 * N + 5] = t % 200 == 199 ? __builtin_nan("") : 1;
        feclearexcept(FE_ALL_EXCEPT);
        last_minima(N + 1 - argc, out, a, b);
        if (t % 100 == 99) printf("flags %x\n", fetestexcept(FE_ALL_EXCEPT));
    }
    print_checksum(out, N * 8);
}
