// Memory that is freed and allocated again is fresh in every way that the program can tell, and the peak does not rise.
// build: gcc -O2 -DWAY=mapped_blocks
// build: gcc -O2 -DWAY=heap_blocks
// build: gcc -O2 -DWAY=own_break
// build: gcc -O2 -DWAY=growing_blocks
// build: gcc -O2 -DWAY=threads_and_forks -pthread
// build: gcc -O2 -DWAY=then_limited
// expect: reuses memory
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROUNDS = 150 };

static size_t size_for(int round) { return (1 + round * 7 % 5) * MIB + round * 5000 % 70000; }

__attribute__((noipa)) static void use_zeros(char *block, size_t len) {
    if (!block || block[0] || memcmp(block, block + 1, len - 1)) abort();
    memset(block, 0x5a, len);
}

static void *mapped_blocks(void *unused) {
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    for (int round = 0; round < ROUNDS; round++) {
        char *first = malloc(size_for(round)), *second = malloc(size_for(round + 2));
        use_zeros(first, size_for(round));
        use_zeros(second, size_for(round + 2));
        // A block that is given up with other rights must not come back with them.
        if (round % 16 == 9) mprotect(second - 16, size_for(round + 2) / 2, PROT_READ);
        free(first);
        free(second);
    }
    return unused;
}

// `calloc` does not clear what the heap has just gained.
static void heap_blocks(void *unused) {
    mallopt(M_MMAP_THRESHOLD, 30 * MIB);
    mallopt(M_TRIM_THRESHOLD, 128 << 10);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        char *block = calloc(size_for(round), 1);
        use_zeros(block, size_for(round));
        free(block);
    }
}

static void own_break(void *unused) {
    for (int round = 0; round < 2 * ROUNDS; round++) {
        char *old = sbrk(0), *page = old + -(size_t)old % 4096, *end = page + size_for(round);
        if (brk(end) || sbrk(0) != end || sbrk(1L << 46) != (void *)-1 || sbrk(0) != end) abort();
        use_zeros(page, size_for(round));
        if (sbrk(0) == end && (brk(old) || sbrk(0) != old)) abort();
    }
}

static void growing_blocks(void *unused) {
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    for (int round = 0; round < ROUNDS; round++) {
        size_t len = size_for(round);
        char *block = malloc(len);
        use_zeros(block, len);
        block = realloc(block, 2 * len);
        use_zeros(block + len, len);
        free(block);
    }
}

static void threads_and_forks(void *unused) {
    pthread_t threads[2];
    for (int at = 0; at < 2; at++) pthread_create(&threads[at], 0, mapped_blocks, 0);
    for (int round = 0; round < 8; round++) {
        usleep(20000);
        int status;
        if (fork() == 0) {
            for (int step = 0; step < 40; step++) use_zeros(calloc(step % 8 ? 100000 : MIB, 1), 100000);
            _exit(0);
        }
        if (wait(&status) < 0 || status) abort();
    }
    for (int at = 0; at < 2; at++) pthread_join(threads[at], 0);
}

static void then_limited(void *unused) {
    mapped_blocks(0);
    setrlimit(RLIMIT_AS, &(struct rlimit){1L << 40, 1L << 40});
    heap_blocks(0);
}

int main(void) {
    struct rusage usage;
    WAY(0);
    getrusage(RUSAGE_SELF, &usage);
    // Tries at running the loops with checks take some tens of MB. What might be kept is hundreds.
    printf("the peak is %s\n", usage.ru_maxrss < 90 << 10 ? "low" : "high");
}
