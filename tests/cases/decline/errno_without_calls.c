// The agent puts errno back after a launch, which would undo the loop's own store.
// build: gcc -O2
// build: clang -O2
// expect: says `errno`
#include "../work.h"

enum { COUNT = 400000 };

OPAQUE static void scale(int n, double *y, const double *x, int *error) {
    FOR(i, n) {
        y[i] = y[i] / 3 + x[i];
        if (x[i] > 50) *error = ERANGE;
    }
}

int main(int argc, char **argv) {
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT);
    int errors = 0;
    FOR(i, COUNT / 4) x[COUNT / 2 + i] = i % 2 * 100;
    REPEAT(300) {
        errno = 0;
        scale(COUNT - argc, y, x, &errno);
        errors += errno == ERANGE;
    }
    printf("%d\n", errors);
    print_checksum(y, COUNT * sizeof *y);
}
