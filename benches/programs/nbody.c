/* The gravitational potential at each of many bodies, which are kept as structs. */
#include <math.h>
#include "common.h"

struct body {
    double x, y, z, mass;
};

int main(int argc, char **argv) {
    int n = size_argument(argc, argv, 1);
    struct body *bodies = random_doubles(4 * (size_t)n);
    double *potential = malloc(n * sizeof *potential);
    for (int at = 0; at < n; at++) {
        double sum = 0;
        for (int other = 0; other < n; other++) {
            double dx = bodies[at].x - bodies[other].x, dy = bodies[at].y - bodies[other].y, dz = bodies[at].z - bodies[other].z;
            sum -= bodies[other].mass / sqrt(dx * dx + dy * dy + dz * dz + 1e-6);
        }
        potential[at] = sum;
    }
    print_checksum(potential, n * sizeof *potential);
}
