// A sum that lives in a general register, while a vector register keeps a stale part of it round the same loop.
// build: clang -O3 -fwrapv
// expect: accelerated
#include "../work.h"

OPAQUE void triangle(int n, int pitch, long *unused, long *b, long *also_unused, long *d, long t, long *result) {
    for (int i = 1; i <= n; i++)
        for (int j = 2; j <= n - 1; j++)
            for (int k = j; k <= n; k++) t += 3 - b[j * pitch + j + k] + d[j * pitch + k] * 3;
    *result = t;
}

int main(int argc, char **argv) {
    long *b = (long *)random_doubles(N * N), *d = (long *)random_doubles(N * N), sum = 0;
    REPEAT(3000) triangle(46 + argc, 159 + argc, NULL, b, NULL, d, sum, &sum);
    printf("%ld\n", sum);
}
