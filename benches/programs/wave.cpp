// The wave equation on a membrane, with three vectors that take turns.
#include <utility>
#include <vector>
#include "common.h"

int main(int argc, char **argv) {
    const std::size_t n = size_argument(argc, argv, 1);
    const int steps = size_argument(argc, argv, 2);
    std::vector<float> past(n * n), now(n * n), next(n * n);
    for (std::size_t at = 0; at < n * n; at++) past[at] = now[at] = next_random();
    for (int step = 0; step < steps; step++) {
        for (std::size_t y = 1; y + 1 < n; y++)
            for (std::size_t x = 1; x + 1 < n; x++) {
                const std::size_t at = y * n + x;
                next[at] = 2 * now[at] - past[at] + 0.25f * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1] - 4 * now[at]);
            }
        std::swap(past, now);
        std::swap(now, next);
    }
    print_checksum(now.data(), n * n * sizeof(float));
}
