// An exit that depends on data, and comes at another place each time.
// expect: says exit depends on data
// expect: reason_code exit_depends_on_data
#include "../work.h"

int main(void) {
    double *a = random_doubles(2 * N * N), *b = random_doubles(N * N);
    a[5000] = 1;
    FOR(t, 50000) FOR(i, N * N) {
        if (a[(t & 255) + i] > 0.99999) break;
        b[i] = b[i] * 0.5 + a[i];
    }
    print_checksum(b, N * N * 8);
}
