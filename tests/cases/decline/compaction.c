// A position that advances only under a condition on data.
// expect: says address depends on a variable that could not be shown to move in fixed steps
// expect: reason_code address_not_strided
// expect: never linked list
#include "../work.h"

OPAQUE static int keep_large(int n, double *kept, const double *values) {
    int count = 0;
    FOR(i, n) if (values[i] > 0.5) kept[count++] = values[i];
    return count;
}

int main(void) {
    double *values = random_doubles(N * N), *kept = calloc(N * N, sizeof *kept);
    REPEAT(2000) keep_large(N * N, kept, values);
    print_checksum(kept, N * N * sizeof *kept);
}
