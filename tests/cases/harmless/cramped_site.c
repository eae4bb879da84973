// The outer loop of the reference BLAS's product has no instruction as long as a jump, and other threads are in it.
// build: gcc -O2 -Wl,--no-as-needed -Wl,-rpath,/usr/lib/x86_64-linux-gnu/blas -l:libblas.so.3
// expect: accelerated
// expect: symbol dgemm_
#include "../work.h"

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);

static double *a, *b;

static void *run(void *c) {
    const int n = N;
    const double scale = 0.5;
    REPEAT(30) dgemm_("N", "N", &n, &n, &n, &scale, a, &n, b, &n, &scale, c, &n), rand();
    return c;
}

int main(void) {
    pthread_t threads[3];
    void *result;
    a = random_doubles(N * N), b = random_doubles(N * N);
    FOR(t, 3) pthread_create(&threads[t], NULL, run, calloc(N * N, 8));
    FOR(t, 3) pthread_join(threads[t], &result), print_checksum(result, N * N * 8);
}
