// Doubles that move in fixed steps beside a table of rows. Their bits do not step as a pointer's do.
// build: gcc -O0
// build: gcc -O1
// build: gcc -O2
// build: clang -O2
// expect: accelerated
#include "../work.h"

OPAQUE static void ramps(int n, double **rows, double step) {
    FOR(i, n) {
        double up = i, down = i;
        FOR(j, n) rows[i][j] += up * down, up += 0x1p-10, down -= step;
    }
}

OPAQUE static double count(int n, double *diagonal, double **rows, double total) {
    FOR(i, n) {
        FOR(j, i) diagonal[j] = rows[j][j];
        FOR(j, n) total += 3;
    }
    return total;
}

int main(int argc, char **argv) {
    double *rows[N], diagonal[N] = {0}, total = 0;
    FOR(i, N) rows[i] = random_doubles(N);
    REPEAT(1500) total = count(N + 1 - argc, diagonal, rows, total);
    REPEAT(1500) ramps(N + 1 - argc, rows, 0.25 * argc);
    printf("%a\n", total);
    print_checksum(diagonal, sizeof diagonal);
    FOR(i, N) print_checksum(rows[i], N * 8);
}
