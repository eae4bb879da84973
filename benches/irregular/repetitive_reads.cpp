// Flags the DNA reads whose words of five letters have a low entropy.
// Shows: a std::map and std::strings in each iteration, a conditional push_back, libm.
#include <cmath>
#include <map>
#include <string>
#include <vector>
#include "common.h"

// Every tenth stretch of a thousand letters mostly repeats a short motif.
static std::string random_genome(int length) {
    std::string genome;
    for (int i = 0; i < length; i++)
        genome += i / 1000 % 10 == 9 && next_random() < 0.95 ? genome[i - 12] : "ACGT"[int(4 * next_random())];
    return genome;
}

static double word_entropy(const std::string &read, size_t letters) {
    std::map<std::string, int> counts;
    const size_t words = read.size() - letters + 1;
    for (size_t at = 0; at < words; at++) counts[read.substr(at, letters)]++;
    double entropy = 0;
    for (const auto &[word, count] : counts) entropy -= double(count) / words * std::log2(double(count) / words);
    return entropy;
}

int main(int argc, char **argv) {
    const int n = scaled(argc, argv, 48000), letters = opaque(5);
    const std::string genome = random_genome(opaque(1000000));
    std::vector<std::string> reads;
    for (int i = 0; i < n; i++) {
        const size_t length = 200 + 400 * next_random();
        reads.push_back(genome.substr((genome.size() - length) * next_random(), length));
    }
    std::vector<double> entropy(n);
    std::vector<int> flagged;
#pragma omp parallel for schedule(dynamic, 16)
    for (int i = 0; i < n; i++) {
        entropy[i] = word_entropy(reads[i], letters);
        if (entropy[i] < 7) {
#pragma omp critical
            flagged.push_back(i);
        }
    }
    printf("%zu flagged\n", flagged.size());
    print_checksum(flagged.data(), flagged.size() * sizeof(int));
    print_checksum(entropy.data(), n * sizeof(double));
}
