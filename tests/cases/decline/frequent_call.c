// A branch to a call is not rare at all.
// expect: says too often, it calls `lrand48`
#include "../work.h"

int main(void) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N);
    REPEAT(2500) FOR(i, N * N) b[i] = a[i] < 0.02 ? lrand48() & 7 : b[i] / 3 / 5 / 7 + a[i];
    print_checksum(b, N * N * 8);
}
