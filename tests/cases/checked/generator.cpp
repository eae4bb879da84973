// One generator runs through all iterations, each of which allocates and appends a result.
// build: gcc -O2
// build: clang -O2
// expect: checked
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>
#include "churn.h"

int main() {
    std::mt19937 generator(7);
    std::vector<unsigned long> results;
    FOR(i, items / 40) {
        std::vector<int> order(40);
        std::iota(order.begin(), order.end(), 0);
        std::shuffle(order.begin(), order.end(), generator);
        unsigned long x = 0;
        for (int place : order) x = churn(x + place);
        results.push_back(x);
    }
    print_checksum(results.data(), results.size() * sizeof results[0]);
}
