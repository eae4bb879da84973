/* Shortest paths between all pairs of nodes. */
#include "common.h"

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    int(*distance)[n] = random_ints((size_t)n * n, 10000);
    for (int via = 0; via < n; via++)
        for (int from = 0; from < n; from++)
            for (int to = 0; to < n; to++) {
                int detour = distance[from][via] + distance[via][to];
                distance[from][to] = detour < distance[from][to] ? detour : distance[from][to];
            }
    print_checksum(distance, sizeof *distance * n);
}
