/* Makes memory, and fills it from the seed. */
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

u64 random_bits(void) {
    static u64 drawn;
    return mix(mix(++drawn + (seed << 32)));
}

/* The generator never gives a word of zero. */
void fill(void *cells, size_t bytes) {
    u64 step = random_bits() | 1, word = 0;
    size_t at = 0;
    for (; at + 8 <= bytes; at += 8) {
        word += step;
        store8((u8 *)cells + at, (word ^ word >> 29) * 0xbf58476d1ce4e5b9u);
    }
    for (; at < bytes; at++) store1((u8 *)cells + at, random_bits());
}

static void *map(size_t bytes, int flags, int file) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
    require(pages != MAP_FAILED, "mmap");
    return pages;
}

void *map_private(size_t bytes) { return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

void *map_shared(size_t bytes) { return map(bytes, MAP_SHARED | MAP_ANONYMOUS, -1); }

void map_twice(size_t bytes, void **first, void **second) {
    int file = memfd_create("twice", 0);
    require(file >= 0 && ftruncate(file, bytes) == 0, "memfd_create");
    *first = map(bytes, MAP_SHARED, file);
    *second = map(bytes, MAP_SHARED, file);
    close(file);
}
