// An inner loop that may break off, under a coordinate that is summed up step by step.
// expect: accelerated
// expect: uses escape(
#include "../work.h"

struct Point { int kind; double x, z; };

OPAQUE static void spread(int n, struct Point *grid, const double *a, double step) {
    double x = 0;
    FOR(i, 4 * n) {
        double sum = 0;
        FOR(k, 10 * n) {
            double distance = (a[k] - x) * (a[k] - x);
            if (distance == 0) {
                sum = -k;
                break;
            }
            sum += 1 / distance;
        }
        grid[i] = (struct Point){i, x, grid[i].z + sum};
        x += step;
    }
}

int main(int argc, char **argv) {
    struct Point *grid = calloc(4 * N, sizeof *grid);
    double *a = random_doubles(10 * N);
    REPEAT(120) spread(N + 1 - argc, grid, a, 1.0 / 1024), a[900] = round == 100 ? 0.5 : -1, rand();
    FOR(i, 4 * N) printf("%d %a %a\n", grid[i].kind, grid[i].x, grid[i].z);
}
