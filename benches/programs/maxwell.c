/* Yee's scheme for a transverse magnetic wave, driven from one edge. The fields are members of a struct. */
#include "common.h"

struct grid {
    int n;
    double *ez, *hx, *hy, *source;
};

void advance(struct grid *g, int steps) {
    int n = g->n;
    for (int step = 0; step < steps; step++) {
        for (int x = 0; x < n; x++) g->ez[x] = g->source[step];
        for (int y = 0; y < n - 1; y++)
            for (int x = 0; x < n; x++) g->hx[y * n + x] -= 0.5 * (g->ez[(y + 1) * n + x] - g->ez[y * n + x]);
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n - 1; x++) g->hy[y * n + x] += 0.5 * (g->ez[y * n + x + 1] - g->ez[y * n + x]);
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) {
                int at = y * n + x;
                g->ez[at] += 0.5 * (g->hy[at] - g->hy[at - 1] - g->hx[at] + g->hx[at - n]);
            }
    }
}

int main(int argc, char **argv) {
    size_t n = size_argument(argc, argv, 1), steps = size_argument(argc, argv, 2);
    struct grid g = {n};
    g.ez = random_doubles(n * n);
    g.hx = random_doubles(n * n);
    g.hy = random_doubles(n * n);
    g.source = random_doubles(steps);
    advance(&g, steps);
    print_checksum(g.ez, n * n * sizeof *g.ez);
}
