// A handler keeps changing a cell that lies in the box around a nest's stores. That is no difference of the kernel's.
// expect: accelerated
#include "../work.h"

static double *c;

static void count(int signal) { ++*(volatile long *)&c[N * (N / 2) + N / 2 + 1]; }

OPAQUE static void lower_product(int n, double *c, const double *a) {
    FOR(k, n) FOR(i, n) FOR(j, i + 1) c[i * n + j] += a[k * n + i] * a[k * n + j];
}

int main(void) {
    double *a = random_doubles(N * N);
    c = random_doubles(N * N);
    signal(SIGALRM, count);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
    REPEAT(80) lower_product(N, c, a);
    setitimer(ITIMER_REAL, &(struct itimerval){}, 0);
    c[N * (N / 2) + N / 2 + 1] = 0;
    print_checksum(c, N * N * sizeof *c);
}
