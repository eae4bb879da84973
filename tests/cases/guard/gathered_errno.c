// One of the addresses in a table is that of `errno`, in a nest that calls nothing.
// expect: accelerated
#include "../work.h"

enum { COUNT = 1 << 17 };

OPAQUE static void add_targets(int n, double *y, int *const *targets) {
    FOR(i, n) y[i] = y[i] / 1.001 + *targets[i];
}

int main(void) {
    static int numbers[251], *targets[COUNT];
    double *y = random_doubles(COUNT);
    FOR(i, COUNT) targets[i] = numbers + i * 7L * i % 251, *targets[i] = i % 13;
    REPEAT(2500) {
        if (round == 2490) targets[COUNT / 3] = &errno;
        errno = EDOM;
        add_targets(COUNT, y, targets);
    }
    print_checksum(y, COUNT * sizeof *y);
}
