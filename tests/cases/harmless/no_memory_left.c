// The program uses up its address space, and only then needs a large kernel for a loop that has had one before.
// expect: accelerated
#include "../work.h"
#include <sys/resource.h>

#define TAP(k) sum = sum / 3 + a[(i + k) * n + j] * a[i * n + j + k];
#define FOUR(k) TAP(k) TAP(k + 1) TAP(k + 2) TAP(k + 3)

OPAQUE static void filter(int n, double *c, const double *a) {
    FOR(i, n - 16) FOR(j, n - 16) {
        double sum = c[i * n + j];
        FOUR(0) FOUR(4) FOUR(8) FOUR(12)
        c[i * n + j] = sum;
    }
}

int main(void) {
    double *a = random_doubles(N * N), *c = random_doubles(N * N);
    puts("start");
    REPEAT(200) filter(N, c, a);
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 20, 1 << 20});
    REPEAT(120) filter(N - round / 20, c, a);
    print_checksum(c, N * N * sizeof *c);
}
