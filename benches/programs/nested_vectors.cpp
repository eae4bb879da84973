// Heat flow on a plate whose rows are separate vectors. Arguments: points along an edge, and steps.
#include <vector>
#include "common.h"

using Plate = std::vector<std::vector<double>>;

static void diffuse(const Plate &now, Plate &next) {
    for (std::size_t y = 1; y + 1 < now.size(); y++)
        for (std::size_t x = 1; x + 1 < now[y].size(); x++)
            next[y][x] = 0.2 * (now[y][x] + now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
}

int main(int argc, char **argv) {
    const int n = size_argument(argc, argv, 1), steps = size_argument(argc, argv, 2);
    Plate now(n, std::vector<double>(n));
    for (auto &row : now)
        for (double &value : row) value = next_random();
    Plate next = now;
    for (int step = 0; step < steps; step++) {
        diffuse(now, next);
        now.swap(next);
    }
    std::vector<double> all;
    for (const auto &row : now) all.insert(all.end(), row.begin(), row.end());
    print_checksum(all.data(), all.size() * sizeof(double));
}
