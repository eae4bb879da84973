// A call on a rare value, which prints and changes the data in mid-nest.
// build: gcc -O2
// build: clang -O2
// expect: accelerated
// expect: uses escape(
#include "../work.h"

OPAQUE static void checked(int n, double *c, double *a, const double *b) {
    FOR(i, n) FOR(j, n) {
        double sum = c[i * n + j] * 0.5;
        FOR(k, n) sum += a[i * n + k] * b[k * n + j];
        if (sum > 1e6) printf("%d %d %a\n", i, j, sum), a[i * n + 5] = 0.25, sum = 0;
        c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    REPEAT(40) {
        if (round > 20 && round % 6 == 0) a[rand() % N * N + 5] = 1e300;
        feclearexcept(FE_ALL_EXCEPT);
        checked(N + 1 - argc, c, a, b);
        printf("%x ", fetestexcept(FE_ALL_EXCEPT));
    }
    print_checksum(c, N * N * 8);
}
