// A stack slot holds an `int` in every iteration, and a `long` in some. Both must end up in it.
// build: gcc -O1
// build: gcc -O2
// expect: accelerated
// expect: uses out t
#include "../work.h"

enum { ROWS = 300, COLUMNS = 400 };

OPAQUE static long scale(int rows, int columns, double *y, const long *marks) {
    volatile union { long whole; int halves[2]; } slot = {-1};
    FOR(i, rows) {
        if (marks[i] > 0) slot.whole = marks[i] * 0x100000001;
        if (marks[i] % 2) slot.halves[0] = i;
        FOR(j, columns) y[i * columns + j] = y[i * columns + j] / 1.001 + 1;
    }
    return slot.halves[1] + 3 * slot.whole;
}

int main(void) {
    double *y = random_doubles(ROWS * COLUMNS);
    long marks[ROWS] = {0}, sum = 0;
    REPEAT(900) {
        marks[round * 7 % (ROWS / 2)] = round % 5 - 2;
        sum = sum / 2 + scale(ROWS, COLUMNS, y, marks) / 4;
    }
    printf("%ld\n", sum);
    print_checksum(y, ROWS * COLUMNS * sizeof *y);
}
