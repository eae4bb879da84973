/* The most base pairs that an RNA strand can form, by Nussinov's recurrence. */
#include "common.h"

static int larger(int a, int b) { return a > b ? a : b; }

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1), *base = random_ints(n, 4);
    int(*pairs)[n] = calloc(n, sizeof *pairs);
    for (int from = n - 2; from >= 0; from--)
        for (int to = from + 1; to < n; to++) {
            int best = pairs[from + 1][to - 1] + (base[from] + base[to] == 3);
            for (int cut = from; cut < to; cut++) best = larger(best, pairs[from][cut] + pairs[cut + 1][to]);
            pairs[from][to] = best;
        }
    print_checksum(pairs, sizeof *pairs * n);
}
