/* Lists the numbers in a range that have only small prime factors, as a factoring method does.
   Shows: integer division, a conditional append to an output, an integer sum. */
#include "common.h"

static int list_primes(int *primes, int bound) {
    int count = 0;
    for (int candidate = 2; candidate < bound; candidate++) {
        int k = 0;
        while (k < count && candidate % primes[k] != 0) k++;
        if (k == count) primes[count++] = candidate;
    }
    return count;
}

int main(int argc, char **argv) {
    int n = scaled(argc, argv, 3600000), bound = opaque(2000);
    int *primes = malloc(bound * sizeof *primes), prime_count = list_primes(primes, bound), found = 0;
    uint64_t start = 10000000000, *smooth = malloc(n * sizeof *smooth);
    long factors = 0;
#pragma omp parallel for schedule(dynamic, 1024) reduction(+ : factors)
    for (uint64_t number = start; number < start + n; number++) {
        uint64_t rest = number;
        for (int k = 0; k < prime_count && rest > 1; k++)
            while (rest % primes[k] == 0) {
                rest /= primes[k];
                factors++;
            }
        if (rest == 1) {
            int slot;
#pragma omp atomic capture
            slot = found++;
            smooth[slot] = number;
        }
    }
    printf("%d smooth numbers, %ld small factors\n", found, factors);
    print_checksum(smooth, found * sizeof *smooth);
}
