// Two calls of libm fail in one iteration, and errno is that of the second, whichever result is used first.
// build: gcc -O2
// build: clang -O2
// expect: accelerated
#include "../work.h"

enum { COUNT = 60000 };

OPAQUE static void in_one_value(int n, double *y, double *unused, const double *x) {
    FOR(i, n) {
        double first = acos(x[i]), second = exp(x[i]);
        y[i] = second - first;
    }
}

OPAQUE static void stored_backwards(int n, double *y, double *z, const double *x) {
    FOR(i, n) {
        double first = acos(x[i]), second = exp(x[i]);
        z[i] = second;
        y[i] = first;
    }
}

int main(void) {
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT), *z = random_doubles(COUNT);
    FOR(way, 2) REPEAT(100) {
        x[COUNT / 2] = round < 98 ? 0.5 : 5000;
        errno = 0;
        (way ? in_one_value : stored_backwards)(COUNT, y, z, x);
        if (errno) printf("%d\n", errno);
    }
    print_checksum(y, COUNT * sizeof *y);
}
