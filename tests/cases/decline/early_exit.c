// An exit that depends on data.
// expect: says exit depends on data
#include "../work.h"

int main(void) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N);
    FOR(t, 5000) FOR(i, N * N) {
        if (a[i] > 0.99999) break;
        b[i] = b[i] * 0.5 + a[i];
    }
    print_checksum(b, N * N * 8);
}
