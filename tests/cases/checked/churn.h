/* Work that has no proof: its length depends on data. */
#include "../work.h"

static inline unsigned long churn(unsigned long x) {
    for (unsigned left = 200 + x % 400; left; left--) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15u + left;
    return x;
}

/* So many calls take about a seventh of a second. */
static volatile int items = 300000;
