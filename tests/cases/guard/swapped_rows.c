// A table of rows is reordered, and then has one row twice.
// expect: accelerated
#include "../work.h"

OPAQUE static void spread(int n, double **rows, const double *a) {
    FOR(i, n) FOR(k, n) FOR(j, n) rows[i][j] = rows[i][j] * 0.5 + a[k * n + j];
}

int main(int argc, char **argv) {
    double *all = random_doubles(N * N), *a = random_doubles(N * N), *rows[N];
    FOR(i, N) rows[i] = all + i * N;
    REPEAT(40) spread(N + 1 - argc, rows, a), all[round]++;
    rows[50] = rows[120], rows[7] = all + 50 * N + 3;
    spread(N + 1 - argc, rows, random_doubles(N * N));
    print_checksum(all, N * N * 8);
}
