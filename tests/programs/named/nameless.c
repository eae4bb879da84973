/* Built with -rdynamic and stripped, the hot function has no name and its caller has one. */
#include "product.h"

static __attribute__((noipa)) void hidden(int n, double *c, const double *a, const double *b) { PRODUCT(c, a, b) }

__attribute__((noipa)) double exported(double *c, const double *a, const double *b) {
    hidden(N, c, a, b);
    return c[N * N / 2];
}

int main(void) {
    double *a = matrix(), *b = matrix(), *c = matrix();
    for (int round = 0; round < 3; round++) printf("%a\n", exported(c, a, b));
}
