/* Sizes for the irregular programs. The first argument is the share of the full work in percent, 100 by default. */
#include "../programs/common.h"

/* Hides a size from the compiler, as if it had been read from a file. */
static inline int opaque(int size) {
    volatile int copy = size;
    return copy;
}

static inline int scaled(int argc, char **argv, int full) {
    int percent = argc > 1 ? size_argument(argc, argv, 1) : 100;
    return (int)(((long)opaque(full) * percent + 99) / 100);
}
