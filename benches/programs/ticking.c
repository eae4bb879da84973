/* Prints the longest time between two runs of a timer's handler, during a long stencil and a long product. */
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include "common.h"

static volatile double last, longest;

static void tick(int signal) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = time.tv_sec + 1e-9 * time.tv_nsec;
    if (last && now - last > longest) longest = now - last;
    last = now;
}

int main(int argc, char **argv) {
    int n = 1999 + argc;
    double(*a)[n] = random_doubles(n * n), (*b)[n] = random_doubles(n * n), (*c)[n] = random_doubles(n * n);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    for (int step = 0; step < 600; step++) {
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) b[y][x] = 0.25 * (a[y - 1][x] + a[y][x - 1] + a[y][x + 1] + a[y + 1][x]);
        for (int y = 1; y < n - 1; y++)
            for (int x = 1; x < n - 1; x++) a[y][x] = 0.25 * (b[y - 1][x] + b[y][x - 1] + b[y][x + 1] + b[y + 1][x]);
    }
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
    printf("%f\n", c[1][1] > 0 ? longest : -1);
}
