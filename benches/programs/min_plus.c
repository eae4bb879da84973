/* The cheapest path of two hops between every pair of nodes. */
#include "common.h"

void two_hops(int n, double *best, const double *first, const double *second) {
    for (int from = 0; from < n; from++)
        for (int to = 0; to < n; to++) {
            double least = 1e300;
            for (int via = 0; via < n; via++) {
                double cost = first[from * n + via] + second[via * n + to];
                if (cost < least) least = cost;
            }
            best[from * n + to] = least;
        }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1);
    double *c = random_doubles(n * n), *a = random_doubles(n * n), *b = random_doubles(n * n);
    two_hops(n, c, a, b);
    print_checksum(c, n * n * sizeof *c);
}
