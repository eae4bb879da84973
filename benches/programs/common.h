/* Inputs and checksums for the benchmark programs. Sizes come from the command line. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline int size_argument(int argc, char **argv, int position) {
    if (position >= argc) {
        fprintf(stderr, "%s: size argument %d is missing\n", argv[0], position);
        exit(2);
    }
    return atoi(argv[position]);
}

/* In [0, 1). */
static inline double next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (double)(int32_t)(state >> 33) * 0x1p-31;
}

static inline void *random_doubles(size_t count) {
    double *values = (double *)malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = next_random();
    return values;
}

static inline void *random_floats(size_t count) {
    float *values = (float *)malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (float)next_random();
    return values;
}

static inline void *random_ints(size_t count, int limit) {
    int *values = (int *)malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = (int)(next_random() * limit);
    return values;
}

/* Every bit counts towards it. */
static inline void print_checksum(const void *data, size_t bytes) {
    uint64_t sum = 0;
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        if (bytes - at >= 8) memcpy(&word, (const char *)data + at, 8);
        else memcpy(&word, (const char *)data + at, bytes - at);
        sum = ((sum << 7 | sum >> 57) ^ word) * 0x100000001b3u;
    }
    printf("%016llx\n", (unsigned long long)sum);
}
