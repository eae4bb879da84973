// Linked lists inside a counted loop, whose nodes lie in no order.
// build: gcc -O2
// build: gcc -O0
// build: clang -O2
// expect: says as in a linked list
// expect: reason_code pointer_chasing
// expect: instruction case+0x
#include "../work.h"

enum { BUCKETS = 2000, ENTRIES = 30000 };
struct entry { struct entry *next; double weight; };

OPAQUE static void weigh(int n, double *totals, struct entry **buckets) {
    FOR(i, n) for (struct entry *at = buckets[i]; at; at = at->next) totals[i] += at->weight;
}

int main(void) {
    struct entry *entries = calloc(ENTRIES, sizeof *entries), **buckets = calloc(BUCKETS, sizeof *buckets);
    int *keys = random_ints(ENTRIES, BUCKETS);
    double *totals = calloc(BUCKETS, sizeof *totals);
    FOR(i, ENTRIES) {
        entries[i] = (struct entry){buckets[keys[i]], i * 0.25};
        buckets[keys[i]] = &entries[i];
    }
    REPEAT(800) weigh(BUCKETS, totals, buckets);
    print_checksum(totals, BUCKETS * sizeof *totals);
}
