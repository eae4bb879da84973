// A call with effects.
// expect: says it calls `lrand48`
#include "../work.h"

int main(void) {
    double *a = random_doubles(N * N);
    FOR(t, 300) FOR(i, N * N) a[i] = a[i] / 3 / 5 / 7 / 9 + (lrand48() & 7);
    print_checksum(a, N * N * 8);
}
