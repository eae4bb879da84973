/* Calls one nest many times. Arguments: its size, the number of calls, and product, shift or mix. */
#include <string.h>
#include "common.h"

#define OPAQUE __attribute__((noinline, used))

OPAQUE static void product(size_t n, double *c, const double *a, const double *b) {
    for (size_t i = 0; i < n; i++)
        for (size_t k = 0; k < n; k++)
            for (size_t j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

/* All transfer, and hardly any work. */
OPAQUE static void shift(size_t n, double *c, const double *a) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++) c[i * n + j] = a[i * n + j] + 1;
}

/* It touches no array. */
OPAQUE static size_t mix(size_t n, size_t state) {
    for (size_t i = 0; i < n; i++) state = state * 31 + (state >> 7);
    return state;
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1), state = 1;
    double *a = random_doubles(n * n), *b = random_doubles(n * n), *c = random_doubles(n * n);
    char nest = argc > 3 ? argv[3][0] : 'p';
    for (volatile size_t calls = size_argument(argc, argv, 2); calls > 0; calls--) {
        /* Its effects keep the calls apart. */
        rand();
        if (nest == 'p') product(n, c, a, b);
        if (nest == 's') shift(n, c, a);
        if (nest == 'm') state = mix(n, state);
    }
    c[0] += state % 1000;
    print_checksum(c, n * n * sizeof *c);
}
