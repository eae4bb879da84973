/* Molecular dynamics of a small crystal with the Morse potential. Each pair of atoms is listed once.
   Shows: neighbour lists, floating-point sums into scattered cells and into one total, libm. */
#include <math.h>
#include "common.h"

enum { MOST_NEIGHBOURS = 48 };

static int atoms, *counts, (*neighbours)[MOST_NEIGHBOURS];

static void list_neighbours(int side) {
    counts = calloc(atoms, sizeof *counts);
    neighbours = malloc(atoms * sizeof *neighbours);
    for (int i = 0; i < atoms; i++)
        for (int dz = -2; dz <= 2; dz++)
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++) {
                    int x = i % side + dx, y = i / side % side + dy, z = i / side / side + dz;
                    if (x < 0 || x >= side || y < 0 || y >= side || z < 0 || z >= side) continue;
                    int j = (z * side + y) * side + x;
                    if (j > i && dx * dx + dy * dy + dz * dz <= 6) neighbours[i][counts[i]++] = j;
                }
}

/* Returns the potential energy. */
static double add_forces(const double *position, double *force) {
    const double stiffness = 4;
    double energy = 0;
#pragma omp parallel for schedule(dynamic, 256) reduction(+ : energy, force[:3 * atoms])
    for (int i = 0; i < atoms; i++)
        for (int k = 0; k < counts[i]; k++) {
            int j = neighbours[i][k];
            double gap[3];
            for (int axis = 0; axis < 3; axis++) gap[axis] = position[3 * j + axis] - position[3 * i + axis];
            double r = sqrt(gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2]);
            double decay = exp(-stiffness * (r - 1)), pull = 2 * stiffness * decay * (1 - decay) / r;
            energy += decay * (decay - 2);
            for (int axis = 0; axis < 3; axis++) {
                force[3 * i + axis] += pull * gap[axis];
                force[3 * j + axis] -= pull * gap[axis];
            }
        }
    return energy;
}

int main(int argc, char **argv) {
    int steps = scaled(argc, argv, 400), side = opaque(24);
    atoms = side * side * side;
    list_neighbours(side);
    double *position = malloc(3 * atoms * sizeof *position), *velocity = calloc(atoms, 3 * sizeof *velocity);
    double *force = malloc(3 * atoms * sizeof *force), *energies = malloc(steps * sizeof *energies);
    for (int i = 0; i < atoms; i++) {
        int site[3] = {i % side, i / side % side, i / side / side};
        for (int axis = 0; axis < 3; axis++) position[3 * i + axis] = site[axis] + 0.02 * next_random();
    }
    for (int step = 0; step < steps; step++) {
        memset(force, 0, 3 * atoms * sizeof *force);
        energies[step] = add_forces(position, force);
        for (int k = 0; k < 3 * atoms; k++) {
            velocity[k] += 0.002 * force[k];
            position[k] += 0.002 * velocity[k];
        }
    }
    print_checksum(position, 3 * atoms * sizeof *position);
    print_checksum(energies, steps * sizeof *energies);
}
