// A hot nest in a function whose name the summary cuts.
#include "product.h"

namespace numerical_methods::dense_linear_algebra {
template <class T> struct Product {
    __attribute__((noinline)) static void apply(int n, T *c, const T *a, const T *b) { PRODUCT(c, a, b) }
};
}

int main(int argc, char **) {
    double *a = matrix(), *b = matrix(), *c = matrix();
    for (int round = 0; round < 3; round++)
        numerical_methods::dense_linear_algebra::Product<double>::apply(N + 1 - argc, c, a, b);
    printf("%a\n", c[N * N / 2]);
}
