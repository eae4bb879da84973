/* Nests for engines outside the program. The argument picks one. */
#include "../cases/work.h"
#include <string.h>

enum { PITCH = 256 };

OPAQUE static void relax(int steps, double now[N][N], double next[N][N]) {
    FOR(step, steps) {
        FOR(y, N - 2) FOR(x, N - 2) next[y + 1][x + 1] = 0.25 * (now[y][x + 1] + now[y + 1][x] + now[y + 1][x + 2] + now[y + 2][x + 1]);
        FOR(y, N - 2) FOR(x, N - 2) now[y + 1][x + 1] = 0.25 * (next[y][x + 1] + next[y + 1][x] + next[y + 1][x + 2] + next[y + 2][x + 1]);
    }
}

OPAQUE static void triangle(double out[N][PITCH], double in[N][N]) {
    FOR(y, N) FOR(x, y + 1) FOR(k, N) out[y][x] += in[y][k] * in[x][k];
}

OPAQUE static void where_positive(double out[N][PITCH], double in[N][N]) {
    FOR(y, N) FOR(x, N) if (in[y][x] > 0.5) out[y][x] = in[y][x] / (in[y][x] + 3);
}

OPAQUE static void exponentials(double *out, double *in) { FOR(at, N * N) out[at] = exp(in[at]); }

static double shared[N][PITCH];
static volatile int is_over, ticks;
static long rounds;

/* Counts in a cell past each row's end, and in one that no nest stores in. */
static void *count(void *unused) {
    for (; !is_over; rounds++) FOR(y, N - 1) ((volatile double *)shared[y])[N - 1]++, ((volatile double *)shared[y])[N + 9]++;
    return unused;
}

static void tick(int signal) { ticks += signal == SIGALRM; }

int main(int argc, char **argv) {
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *c = random_doubles(N * N);
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "upward")) fesetround(FE_UPWARD);
    if (!strcmp(way, "ticking")) signal(SIGALRM, tick), setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    if (!strcmp(way, "long") || !strcmp(way, "ticking")) {
        relax(argc > 2 ? atoi(argv[2]) : 6000, (void *)a, (void *)b);
    } else if (!strcmp(way, "exp")) {
        REPEAT(300) exponentials(a, b);
    } else if (!strcmp(way, "neighbours")) {
        pthread_t thread;
        FOR(y, N) a[y * N + N - 1] = 0;
        pthread_create(&thread, NULL, count, NULL);
        REPEAT(300) triangle(shared, (void *)a);
        REPEAT(1800) where_positive(shared, (void *)a);
        is_over = 1, pthread_join(thread, NULL);
        FOR(y, N - 1) shared[y][N - 1] -= rounds, shared[y][N + 9] -= rounds;
        print_checksum(shared, sizeof shared);
    } else {
        REPEAT(3) relax(400, (void *)a, (void *)b);
        REPEAT(6) product(N, c, a, b);
    }
    print_checksum(a, N * N * sizeof *a), print_checksum(c, N * N * sizeof *c);
    if (!strcmp(way, "upward")) printf("%x\n", fetestexcept(FE_ALL_EXCEPT));
}
