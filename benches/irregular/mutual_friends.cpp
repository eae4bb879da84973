// The clustering coefficient of each member of a social network, in which a few hubs have thousands of friends.
// Shows: neighbour lists in a vector of vectors, loops that end on data, very uneven iterations, an integer sum.
#include <algorithm>
#include <vector>
#include "common.h"

using Friends = std::vector<int>;

// Each list is sorted, because members join in order and befriend earlier ones.
static std::vector<Friends> random_network(int members, int links) {
    std::vector<Friends> network(members);
    for (int member = 1; member < members; member++) {
        Friends &own = network[member];
        for (int k = 0; k < links; k++) {
            const double rank = next_random();
            own.push_back(int(member * rank * rank * rank));
        }
        std::sort(own.begin(), own.end());
        own.erase(std::unique(own.begin(), own.end()), own.end());
        for (int other : own) network[other].push_back(member);
    }
    return network;
}

static int count_common(const Friends &a, const Friends &b) {
    int count = 0;
    for (auto i = a.begin(), j = b.begin(); i != a.end() && j != b.end();) {
        if (*i < *j) ++i;
        else if (*j < *i) ++j;
        else ++count, ++i, ++j;
    }
    return count;
}

int main(int argc, char **argv) {
    const int members = scaled(argc, argv, 20000);
    const std::vector<Friends> network = random_network(members, opaque(50));
    std::vector<double> clustering(members);
    long corners = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : corners)
    for (int member = 0; member < members; member++) {
        const Friends &own = network[member];
        long mutual = 0;
        for (int other : own) mutual += count_common(own, network[other]);
        if (own.size() > 1) clustering[member] = double(mutual) / (own.size() * (own.size() - 1));
        corners += mutual;
    }
    printf("%ld triangles\n", corners / 6);
    print_checksum(clustering.data(), members * sizeof(double));
}
