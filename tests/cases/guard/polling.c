// A nest polls for an interrupt every so many rows, and a flag that a handler sets changes what it computes.
// expect: accelerated
// expect: uses `raise`
#include "../work.h"

static volatile sig_atomic_t doubled;
static void on_signal(int number) { doubled = !doubled; }

OPAQUE static void polled(int n, double *c, const double *a, int round) {
    FOR(i, n) {
        if (i % 64 == 63) raise(round % 8 == 7 ? SIGUSR1 : SIGCHLD);
        double scale = doubled ? 2 : 1;
        FOR(k, n) FOR(j, n) c[i * n + j] += scale * a[i * n + k] * a[k * n + j];
    }
}

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    signal(SIGUSR1, on_signal);
    REPEAT(40) polled(N + 1 - argc, c, a, round), rand();
    print_checksum(c, N * N * 8);
}
