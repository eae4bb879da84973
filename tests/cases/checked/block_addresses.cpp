// Results that depend on which of two new blocks is the lower, and on a block's true size.
// build: gcc -O2
// build: gcc -O2 -DTRUE_SIZE
// expect: same
#include <malloc.h>
#include <set>
#include "churn.h"

int main() {
    static unsigned long results[200000];
    FOR(i, 200000) {
        unsigned long *first = new unsigned long(churn(i)), *second = new unsigned long(i);
#ifdef TRUE_SIZE
        void *third = malloc(600 + i % 200);
        results[i] = *first + malloc_usable_size(third) / 64, free(third);
#else
        for (unsigned long *block : std::set{first, second}) results[i] = results[i] * 3 + *block;
#endif
        delete first, delete second;
    }
    print_checksum(results, sizeof results);
}
