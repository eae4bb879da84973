// The program's allocator is not reentrant.
// expect: accelerated
#include "../work.h"

static _Alignas(64) char heap[64 << 20];
static size_t used;
static volatile int inside;

void *malloc(size_t bytes) {
    if (inside++) abort();
    void *block = heap + used;
    used += (bytes + 63) / 64 * 64;
    inside--;
    return block;
}
void *calloc(size_t count, size_t size) { return (*(void *(*volatile)(size_t))malloc)(count * size); }
void *realloc(void *old, size_t bytes) { return old ? memmove(malloc(bytes), old, bytes) : malloc(bytes); }
void free(void *block) { (void)block; }

int main(void) { work(); }
