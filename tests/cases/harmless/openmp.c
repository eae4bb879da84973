// The program has threads of its own in the nest.
// build: gcc -O2 -fopenmp
// expect: accelerated
#include "../work.h"

int main(int argc, char **argv) {
    int n = 2 * N + argc;
    double *c = random_doubles(n * n), *a = random_doubles(n * n);
    REPEAT(8) {
#pragma omp parallel for num_threads(3)
        FOR(i, n) FOR(j, n) FOR(k, n) c[i * n + j] += a[i * n + k] * a[k * n + j];
    }
    print_checksum(c, n * n * 8);
}
