/* A loop that has no proof. Its argument says what else it does. */
#include "../cases/checked/churn.h"

OPAQUE unsigned long deep_work(unsigned long x) {
    FOR(k, 90) x = churn(x);
    return x;
}

OPAQUE void hot_loop(unsigned long *results, int count, int prints) {
    FOR(i, count) {
        results[i] = deep_work(i);
        if (prints && (printf("%d %lx\n", i, results[i]), fflush(stdout))) {
            fprintf(stderr, "line %d: %m\n", i);
            exit(3);
        }
    }
}

/* Each iteration fills and reads three megabytes of scratch. */
OPAQUE static void roomy_loop(unsigned long *results, int count) {
    enum { WORDS = 3 << 17 };
    static unsigned long scratch[WORDS];
    FOR(i, count) {
        unsigned long x = churn(i);
        FOR(k, WORDS) scratch[k] = x = x * 3 + (x >> 61);
        results[i] = scratch[x % WORDS];
    }
}

int main(int argc, char **argv) {
    static unsigned long results[12000];
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "asked")) {
        puts("ready"), fflush(stdout);
        while (getchar() != EOF) hot_loop(results, 12000, 0), print_checksum(results, sizeof results), fflush(stdout);
        return 0;
    }
    if (!strcmp(way, "roomy")) roomy_loop(results, 1000), system("grep VmHWM /proc/$PPID/status >&2");
    else hot_loop(results, 12000, !strcmp(way, "prints"));
    print_checksum(results, sizeof results);
}
