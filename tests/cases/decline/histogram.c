// A subscript that is data.
// expect: says address depends on data
// expect: reason_code address_depends_on_data
#include "../work.h"

int main(void) {
    int *keys = random_ints(N * N, 100), *counts = calloc(100, sizeof *counts);
    FOR(t, 5000) FOR(i, N * N) counts[keys[i]] += t;
    print_checksum(counts, 400);
}
