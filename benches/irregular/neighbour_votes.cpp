// Classifies samples by the votes of their nearest neighbours in a k-d tree, and counts the confusions.
// Shows: recursion, a std::priority_queue in each iteration, a histogram.
#include <algorithm>
#include <array>
#include <queue>
#include <vector>
#include "common.h"

constexpr int FEATURES = 5, CLASSES = 8;

struct Sample {
    std::array<float, FEATURES> features;
    int label;
};

// The distances and labels of the nearest samples so far, with the farthest on top.
using Nearest = std::priority_queue<std::pair<float, int>>;

static std::vector<Sample> random_samples(int count) {
    std::vector<Sample> samples(count);
    for (Sample &sample : samples) {
        std::generate(sample.features.begin(), sample.features.end(), next_random);
        sample.label = int((sample.features[0] + sample.features[1] + next_random()) / 3 * (CLASSES - 0.01));
    }
    return samples;
}

// The root of each range is its middle element.
static void build_tree(Sample *first, Sample *last, int axis) {
    if (last - first < 2) return;
    Sample *root = first + (last - first) / 2;
    std::nth_element(first, root, last, [=](auto &a, auto &b) { return a.features[axis] < b.features[axis]; });
    build_tree(first, root, (axis + 1) % FEATURES);
    build_tree(root + 1, last, (axis + 1) % FEATURES);
}

static void search(const Sample *first, const Sample *last, int axis, const Sample &query, size_t k, Nearest &nearest) {
    if (first == last) return;
    const Sample *root = first + (last - first) / 2;
    float square = 0;
    for (int i = 0; i < FEATURES; i++) {
        const float gap = query.features[i] - root->features[i];
        square += gap * gap;
    }
    if (nearest.size() < k || square < nearest.top().first) nearest.emplace(square, root->label);
    if (nearest.size() > k) nearest.pop();
    const float gap = query.features[axis] - root->features[axis];
    std::pair near(first, root), far(root + 1, last);
    if (gap > 0) std::swap(near, far);
    search(near.first, near.second, (axis + 1) % FEATURES, query, k, nearest);
    if (nearest.size() < k || gap * gap < nearest.top().first)
        search(far.first, far.second, (axis + 1) % FEATURES, query, k, nearest);
}

int main(int argc, char **argv) {
    const int n = scaled(argc, argv, 190000), k = opaque(15);
    std::vector<Sample> tree = random_samples(opaque(30000));
    const std::vector<Sample> queries = random_samples(n);
    build_tree(tree.data(), tree.data() + tree.size(), 0);
    std::vector<int> predicted(n);
    int confusion[CLASSES][CLASSES] = {};
#pragma omp parallel for schedule(dynamic, 64) reduction(+ : confusion)
    for (int i = 0; i < n; i++) {
        Nearest nearest;
        search(tree.data(), tree.data() + tree.size(), 0, queries[i], k, nearest);
        int votes[CLASSES] = {};
        for (; !nearest.empty(); nearest.pop()) votes[nearest.top().second]++;
        predicted[i] = std::max_element(votes, votes + CLASSES) - votes;
        confusion[queries[i].label][predicted[i]]++;
    }
    print_checksum(predicted.data(), n * sizeof(int));
    print_checksum(confusion, sizeof confusion);
}
