// A short loop in a library is called from a nest in the program, and a weight becomes zero.
// library: libaxpy.so -DLIBRARY
// expect: accelerated
// expect: uses Follow(
#include "../work.h"

#ifdef LIBRARY
void axpy(const int *n, const double *scale, const double *x, double *y) {
    if (*scale == 0) return;
    FOR(i, *n) y[i] += 1.25 * *scale * x[i];
}
#else
#include <dlfcn.h>

OPAQUE static void convolve(void (*axpy)(), int n, double *out, const double *a, const double *weights) {
    FOR(k, n) FOR(j, 9) FOR(i, 9) axpy(&n, weights + 9 * j + i, a + k * n, out + (k + j) * (n + 8) + i);
}

int main(int argc, char **argv) {
    void (*axpy)() = dlsym(dlopen("./libaxpy.so", RTLD_NOW), "axpy");
    double *a = random_doubles(N * N), *weights = random_doubles(81), *out = calloc(4 * N * N, sizeof *out);
    REPEAT(80) convolve(axpy, N + 1 - argc, out, a, weights), weights[70] = round < 60, rand();
    print_checksum(out, 4 * N * N * 8);
}
#endif
