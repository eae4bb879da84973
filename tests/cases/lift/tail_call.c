// A jump through a pointer is no `switch`, though a table is read just before it. Its arguments are live.
// build: gcc -O2
// build: clang -O2 -fno-unroll-loops
// expect: accelerated
#include "../work.h"

enum { COUNT = 100000 };

OPAQUE static double report(long label, double found) { return label + found; }

OPAQUE static double scan(long n, double *restrict out, const double *restrict in, const int *labels,
                          double (*then)(long, double)) {
    double found = 0;
    for (long i = 0; i < n; i++) {
        out[i] = out[i] * 0.5 + in[i];
        if (in[i] > 2) found = in[i];
    }
    return then(labels[n], found);
}

int main(int argc, char **argv) {
    double *in = random_doubles(COUNT), *out = calloc(COUNT, sizeof *out), sum = 0;
    double (*volatile then)(long, double) = report;
    int *labels = calloc(COUNT + 1, sizeof *labels);
    REPEAT(1500) {
        in[COUNT / 2] = 3 + rand() % 100;
        sum += scan(COUNT + 1 - argc, out, in, labels, then);
    }
    printf("%.17g\n", sum);
}
