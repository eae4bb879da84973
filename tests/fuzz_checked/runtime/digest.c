/* Keeps a running hash of each watched object, so that the first line that differs names what went wrong. */
#include "internal.h"

enum { MOST_WATCHED = 256, LANES = 4, LONG_DOUBLE_BYTES = 10 };

static struct watched {
    const char *name;
    const u8 *cells;
    size_t bytes;
    int has_long_doubles;
    u64 digest;
} watched[MOST_WATCHED];
static int count;
/* A forked companion writes it too. */
static const char **broken_rule;

static u64 absorb(u64 digest, u64 word) { return ((digest << 23 | digest >> 41) ^ word) * 0x9e3779b97f4a7c15u; }

u64 hash(const void *cells, size_t bytes) {
    const u8 *at = cells, *end = at + bytes;
    u64 first = 1, second = 2, third = 3, fourth = 4;
    for (; end - at >= 8 * LANES; at += 8 * LANES) {
        first = absorb(first, load8(at));
        second = absorb(second, load8(at + 8));
        third = absorb(third, load8(at + 16));
        fourth = absorb(fourth, load8(at + 24));
    }
    for (; end - at >= 8; at += 8) first = absorb(first, load8(at));
    for (; at < end; at++) second = absorb(second, *at);
    return absorb(absorb(absorb(first, second), third), fourth);
}

int is_sorted(const u64 *values, long value_count) {
    for (long at = 1; at < value_count; at++)
        if (values[at] < values[at - 1]) return 0;
    return 1;
}

void prepare_digests(void) { broken_rule = map_shared(sizeof *broken_rule); }

void broken(const char *rule) { __atomic_store_n(broken_rule, rule, __ATOMIC_RELAXED); }

void watch(const char *name, const void *cells, size_t bytes) {
    require(count < MOST_WATCHED, "watch");
    watched[count++] = (struct watched){.name = name, .cells = cells, .bytes = bytes};
}

void watch_long_doubles(const char *name, const long double *cells, size_t cell_count) {
    watch(name, cells, cell_count * sizeof *cells);
    watched[count - 1].has_long_doubles = 1;
}

void digest_round(void) {
    for (struct watched *one = watched; one < watched + count; one++) {
        if (!one->has_long_doubles) {
            one->digest = absorb(one->digest, hash(one->cells, one->bytes));
            continue;
        }
        /* Their padding may hold anything. */
        for (size_t at = 0; at < one->bytes; at += sizeof(long double))
            one->digest = absorb(one->digest, hash(one->cells + at, LONG_DOUBLE_BYTES));
    }
}

void print_digests(void) {
    for (struct watched *one = watched; one < watched + count; one++)
        printf("round %ld, %s: %016lx\n", round_number, one->name, one->digest);
    const char *rule = __atomic_load_n(broken_rule, __ATOMIC_RELAXED);
    if (rule) printf("broken rule: %s\n", rule);
}
