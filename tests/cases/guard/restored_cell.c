// A loop saves a cell and puts it back, which changes nothing until the cell is one that the loop also writes.
// build: gcc -O2
// build: clang -O1
// expect: accelerated
#include "../work.h"

enum { COUNT = 100000 };

OPAQUE static void all_but_one(int n, double *y, const double *x, volatile double *kept) {
    FOR(i, n) {
        double before = *kept;
        y[i] += x[i] / 7;
        *kept = before;
    }
}

int main(void) {
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT), *elsewhere = random_doubles(1);
    REPEAT(900) all_but_one(COUNT, y, x, round < 899 ? elsewhere : y + COUNT / 2);
    print_checksum(y, COUNT * sizeof *y);
}
