/* A knapsack in which each item comes in a light and a heavy form. */
#include "common.h"

static int larger(int a, int b) { return a > b ? a : b; }

int main(int argc, char **argv) {
    int capacity = size_argument(argc, argv, 1), items = size_argument(argc, argv, 2);
    int *value = random_ints(2 * items, 1000), *before = calloc(capacity, sizeof(int)), *after = calloc(capacity, sizeof(int));
    for (int item = 0; item < items; item++) {
        for (int room = 7; room < capacity; room++)
            after[room] = larger(before[room], larger(before[room - 3] + value[2 * item], before[room - 7] + value[2 * item + 1]));
        memcpy(before, after, capacity * sizeof(int));
    }
    print_checksum(before, capacity * sizeof(int));
}
