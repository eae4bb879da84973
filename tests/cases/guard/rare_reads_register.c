// Only the rare path reads what the last row left in a register, and it is taken in the first row after a launch.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

OPAQUE static void checked(int n, double *restrict c, const double *a, const int *faults) {
    double last = 0;
    FOR(i, n) {
        if (faults[i]) printf("%d %a\n", i, last);
        last = a[i] * 3;
        FOR(k, n) FOR(j, n) c[i * n + j] += a[i * n + k] * a[k * n + j] + last;
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    int faults[N];
    REPEAT(50) {
        FOR(i, N) faults[i] = i == N - 1 || (round > 40 && i == 100 + round);
        checked(N + 1 - argc, c, a, faults);
    }
    print_checksum(c, N * N * 8);
}
