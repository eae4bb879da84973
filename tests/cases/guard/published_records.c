// Each record has its own flag, and another thread reads the records up to one that is ready.
// build: gcc -O2 -pthread
// expect: says may tell another thread
#include "../work.h"
#include <stdatomic.h>

enum { COUNT = 1 << 19, ROUNDS = 40 };

static struct record { double value; atomic_long version; } *records;
static atomic_long checked, is_filled;

__attribute__((noipa)) static void fill(struct record *records, const double *x, long version) {
    FOR(i, COUNT) records[i].value = cbrt(x[i]) + version, atomic_store_explicit(&records[i].version, version, memory_order_release);
}

static void *check(void *unused) {
    long stale = 0;
    for (long version = 1; version <= ROUNDS; checked = version++) {
        while (records[COUNT * 5 / 8].version < version) usleep(50);
        for (int i = 0; i <= COUNT * 5 / 8; i += 101) stale += records[i].value < version;
    }
    while (!is_filled) usleep(50);
    return (void *)stale;
}

int main(void) {
    double *x = random_doubles(COUNT);
    records = calloc(COUNT, sizeof *records);
    FOR(i, COUNT) x[i] = fabs(x[i]) / 2;
    pthread_t thread;
    void *stale;
    pthread_create(&thread, 0, check, 0);
    for (long version = 1; version <= ROUNDS; version++)
        for (fill(records, x, version); checked < version;) usleep(50);
    is_filled = 1;
    pthread_join(thread, &stale);
    printf("%ld\n", (long)stale);
}
