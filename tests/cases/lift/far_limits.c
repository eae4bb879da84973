// Comparisons with constants at the ends of the range, where a difference overflows.
// build: gcc -O2
// build: clang -O1
// expect: accelerated
#include <limits.h>
#include "../work.h"

enum { COUNT = 100000 };

/* As if it were known only in another file. */
#define HIDDEN(value) ({ long hidden = (value); __asm__("" : "+r"(hidden)); hidden; })

OPAQUE static void fill(long n, double *restrict out, const double *restrict in) {
    for (long i = 0; i < n; i++) {
        long offset = HIDDEN(i - 50);
        out[i] = out[i] * 0.5 + (offset < HIDDEN(LONG_MAX) && offset > HIDDEN(LONG_MIN + 1) ? in[i] : -1);
    }
}

int main(int argc, char **argv) {
    double *in = random_doubles(COUNT), *out = calloc(COUNT, sizeof *out);
    REPEAT(1500) fill(COUNT + 1 - argc, out, in);
    print_checksum(out, COUNT * sizeof *out);
}
