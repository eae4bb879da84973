// Looks for a short tour of some towns, by improving random ones with 2-opt moves.
// Shows: one std::mt19937 through all iterations, a std::vector in each, a minimum with its position and its tour.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>
#include "common.h"

using Distances = std::vector<std::vector<double>>;

// Returns the improved tour's length.
static double improve(std::vector<int> &tour, const Distances &distance) {
    const int n = tour.size();
    for (bool improved = true; improved;) {
        improved = false;
        for (int i = 0; i + 2 < n; i++)
            for (int j = i + 2; j < n; j++) {
                const int a = tour[i], b = tour[i + 1], c = tour[j], d = tour[(j + 1) % n];
                if (distance[a][c] + distance[b][d] < distance[a][b] + distance[c][d] - 1e-12) {
                    std::reverse(tour.begin() + i + 1, tour.begin() + j + 1);
                    improved = true;
                }
            }
    }
    double length = 0;
    for (int i = 0; i < n; i++) length += distance[tour[i]][tour[(i + 1) % n]];
    return length;
}

int main(int argc, char **argv) {
    const int starts = scaled(argc, argv, 10000), towns = opaque(200);
    std::vector<double> x(towns), y(towns);
    std::generate(x.begin(), x.end(), next_random);
    std::generate(y.begin(), y.end(), next_random);
    Distances distance(towns, std::vector<double>(towns));
    for (int a = 0; a < towns; a++)
        for (int b = 0; b < towns; b++) distance[a][b] = std::hypot(x[a] - x[b], y[a] - y[b]);
    std::mt19937 generator(1);
    std::vector<double> lengths(starts);
    std::vector<int> best_tour;
    double best = INFINITY;
    int best_start = -1;
#pragma omp parallel for schedule(dynamic)
    for (int start = 0; start < starts; start++) {
        std::vector<int> tour(towns);
        std::iota(tour.begin(), tour.end(), 0);
#pragma omp critical(drawing)
        std::shuffle(tour.begin(), tour.end(), generator);
        lengths[start] = improve(tour, distance);
#pragma omp critical(keeping)
        if (lengths[start] < best) {
            best = lengths[start];
            best_start = start;
            best_tour = tour;
        }
    }
    printf("start %d gave %.17g\n", best_start, best);
    print_checksum(best_tour.data(), best_tour.size() * sizeof(int));
    print_checksum(lengths.data(), starts * sizeof(double));
}
