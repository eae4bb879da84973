// A function without a name is known by the nearest caller that has one, and not by its neighbour in the file.
// build: gcc -O2 -rdynamic -fopenmp -fno-optimize-sibling-calls
// expect: caller solve
// expect: hint several threads
#include "../work.h"
#include <time.h>

OPAQUE void neighbour(void) { puts("not this"); }

OPAQUE void solve(double *a, double *c) {
#pragma omp parallel for num_threads(2)
    FOR(part, 2) FOR(round, 40) product(N, c + part * N * N, a, a), clock();
}

int main(void) {
    double *c = calloc(2 * N * N, sizeof *c);
    solve(random_doubles(N * N), c);
    print_checksum(c, 2 * N * N * 8);
}
