// long double.
// expect: says x87
#include "../work.h"

int main(void) {
    long double *a = calloc(N * N, sizeof *a);
    FOR(t, 1000) FOR(i, N * N) a[i] = a[i] / 3 + t;
    printf("%La\n", a[5]);
}
