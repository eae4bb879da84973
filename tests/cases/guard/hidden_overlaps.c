// Cells that are in no statement of the kernel, and that an array comes to overlap only in the last call.
// build: gcc -O2
// build: gcc -O1
// expect: accelerated
#include "../work.h"

#define UNSEEN __attribute__((noipa)) static
enum { LONG = 30000, ROUNDS = 1500 };

UNSEEN double *either(double *usual, double *other, int is_last) { return is_last ? other : usual; }

// The two loads of the counter cancel.
UNSEEN void growth(int n, int *cells, const int *counter, int *grown) {
    FOR(i, n) {
        int before = *counter;
        FOR(j, n) cells[i * n + j] += i * j % 8 + 1;
        grown[i] = *counter - before;
    }
}

// The slot ends each iteration as it began.
UNSEEN void slopes(int n, double *y, const double *matrix, double *elsewhere, int is_last) {
    double point[N] = {1, 2, 3};
    const double *x = either(elsewhere, point, is_last);
    FOR(i, n) {
        double kept = *(volatile double *)&point[1], sum = 0;
        *(volatile double *)&point[1] = kept + matrix[i];
        FOR(j, n) sum += matrix[i * n + j] * x[j];
        *(volatile double *)&point[1] = kept;
        y[i] = sum;
    }
}

// Only the last iteration reads the slot that each one writes.
UNSEEN void trailing(double *y, const double *x, int is_last) {
    double window[LONG + 1] = {0};
    const double *seen = either(window, window + 1, is_last);
    FOR(i, LONG) y[i] = seen[i] + x[i] / (x[i] + 2), *(volatile double *)&window[LONG] = x[i];
}

int main(void) {
    int *cells = calloc(N * N, sizeof *cells), *grown = calloc(N, sizeof *grown), unrelated = 0;
    double *matrix = random_doubles(N * N), *x = random_doubles(LONG), *y = random_doubles(LONG);
    REPEAT(ROUNDS + 1) growth(N, cells, round == ROUNDS ? cells + N * N / 2 : &unrelated, grown);
    print_checksum(grown, N * sizeof *grown);
    REPEAT(ROUNDS + 1) slopes(N, y, matrix, x, round == ROUNDS), rand();
    print_checksum(y, N * sizeof *y);
    REPEAT(ROUNDS + 1) trailing(y, x, round == ROUNDS), rand();
    print_checksum(y, LONG * sizeof *y);
}
