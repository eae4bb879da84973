// libm sets errno, so a loop that also uses it cannot have its calls reordered.
// build: gcc -O2
// build: clang -O2
// expect: says `errno`
#include "../work.h"

enum { COUNT = 100000 };

OPAQUE static void codes(int n, int *code, double *y, const double *x, volatile int *error) {
    FOR(i, n) y[i] = exp(x[i]) + acos(x[i]), code[i] = *error;
}

OPAQUE static void cleared(int n, double *y, const double *x, volatile int *error) {
    FOR(i, n) y[i] = log(x[i]), *error = 0;
}

OPAQUE static void restored(int n, double *y, const double *x, volatile int *error) {
    FOR(i, n) {
        int before = *error;
        y[i] = log(x[i]), *error = before;
    }
}

int main(void) {
    double *x = random_doubles(COUNT), *y = random_doubles(COUNT);
    int *code = calloc(COUNT, sizeof *code);
    x[5000] = 2, x[70000] = -1;
    REPEAT(60) {
        errno = 0;
        codes(COUNT, code, y, x, &errno);
        print_checksum(code, COUNT * sizeof *code);
        cleared(COUNT, y, x, &errno);
        printf("%d ", errno);
        errno = 0;
        restored(COUNT, y, x, &errno);
        printf("%d\n", errno);
    }
}
