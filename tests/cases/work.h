/* A hot nest for cases that are about something else. */
#define _GNU_SOURCE 1
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include "common.h"

#define OPAQUE __attribute__((noinline, used))
#define REPEAT(times) for (volatile int round = 0; round < (times); round++)
#define FOR(counter, end) for (int counter = 0; counter < (end); counter++)

enum { N = 203 };

OPAQUE static void product(int n, double *c, const double *a, const double *b) {
    FOR(i, n) FOR(j, n) FOR(k, n) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

/* About a tenth of a second. */
static inline double *compute(double *a, double *b) {
    double *c = (double *)calloc(N * N, sizeof *c);
    REPEAT(20) product(N, c, a, b);
    return c;
}

static inline void work(void) {
    print_checksum(compute((double *)random_doubles(N * N), (double *)random_doubles(N * N)), N * N * sizeof(double));
    fflush(stdout);
}
