// Several threads enter the nest while it is being patched, on small stacks, and leave by pthread_exit.
// expect: accelerated
#include "../work.h"

static double *a, *b;
static void *run(void *unused) { pthread_exit(compute(a, b)); }

int main(void) {
    pthread_t threads[4];
    pthread_attr_t small;
    void *result;
    a = random_doubles(N * N), b = random_doubles(N * N);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    FOR(t, 4) pthread_create(&threads[t], &small, run, NULL);
    FOR(t, 4) pthread_join(threads[t], &result), print_checksum(result, N * N * 8);
    fflush(stdout);
    pthread_exit(NULL);
}
