// The distance from each point to its nearest centre, with points kept as a vector of vectors.
#include <algorithm>
#include <vector>
#include "common.h"

using Points = std::vector<std::vector<double>>;

static Points random_points(int count, int dimensions) {
    Points points(count, std::vector<double>(dimensions));
    for (auto &point : points) std::generate(point.begin(), point.end(), next_random);
    return points;
}

int main(int argc, char **argv) {
    const int n = size_argument(argc, argv, 1), dimensions = size_argument(argc, argv, 2);
    const Points points = random_points(n, dimensions), centres = random_points(n / 4, dimensions);
    std::vector<double> nearest(n, 1e300);
    for (int point = 0; point < n; point++)
        for (int centre = 0; centre < n / 4; centre++) {
            double square = 0;
            for (int axis = 0; axis < dimensions; axis++) {
                const double gap = points[point][axis] - centres[centre][axis];
                square += gap * gap;
            }
            nearest[point] = std::min(nearest[point], square);
        }
    print_checksum(nearest.data(), n * sizeof(double));
}
