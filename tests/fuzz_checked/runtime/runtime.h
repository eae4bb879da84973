/* What a generated program and the runtime offer each other. It is valid as C and as C++. */
#pragma once
#include <errno.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define NOINLINE __attribute__((noinline))
/* Keeps the compiler from moving accesses across a place where a signal handler runs. */
#define BARRIER() __asm__ volatile("" ::: "memory")
/* Makes the compiler keep an object in memory. */
#define ESCAPE(address) __asm__ volatile("" ::"r"(address) : "memory")
#define ACQUIRE(cell) __atomic_load_n(&(cell), __ATOMIC_ACQUIRE)
#define RELEASE(cell, value) __atomic_store_n(&(cell), value, __ATOMIC_RELEASE)

enum { PAGE = 4096 };

/* The generated program defines these. `setup` runs once, and the other three in each round. */
extern const long capacity;
extern const u64 seed;
void setup(void);
void prepare(void);
long play(void);
void conclude(void);

/* main.c */
extern long size;         /* No round has more iterations. It is at most `capacity`. */
extern long trips;        /* The iterations of this round. */
extern long rounds, round_number;
extern u64 salt;          /* It differs in each round. */
extern u64 *inputs;       /* One for each iteration, never zero, and then a zero. */
extern u32 *order;        /* A permutation of 0 to `size`, both included. */
extern sigjmp_buf escape; /* A jump to it ends the round. */

/* data.c */
u64 random_bits(void);
void fill(void *cells, size_t bytes);
void *map_private(size_t bytes);
void *map_shared(size_t bytes);
void map_twice(size_t bytes, void **first, void **second);

/* digest.c: after each round, all that is watched is hashed. */
u64 hash(const void *cells, size_t bytes);
void watch(const char *name, const void *cells, size_t bytes);
void watch_long_doubles(const char *name, const long double *cells, size_t count);
int is_sorted(const u64 *values, long count);
/* For what varies from run to run, but obeys a rule. Any thread, process or signal handler may call it. */
void broken(const char *rule);

/* gaps.c: a positive rate is the mean number of iterations between events. */
enum { ONCE = -1, EACH_ROUND = 0 };
/* Gives an array that holds 0 for an ordinary iteration, and for an event a distance that is at most its index.
   Events begin after `onset` percent of the run. */
const u16 *plant(int rate, int nearest, int farthest, int onset);

/* signals.c */
void on_signal(int number, void (*handler)(void *address), int on_own_stack);
void start_timer(int microseconds);
void protect(void *page, int may_read, int may_write);

/* company.c */
enum body { THREAD, PROCESS };
enum turn { BEFORE_LOOP, AFTER_LOOP };
/* From `onset` percent of the run on, `task` runs beside each round. Until then the program's thread runs it. */
void accompany(void (*task)(long trips, u64 salt), enum body body, enum turn turn, int onset);
extern int has_company;
int is_round_over(void);
void nap(void);
void start_sleeper(void);
/* Gives a counter that another thread raises each time it wakes. */
const u64 *start_waker(int microseconds);

/* One step of a wait that must let the other side run, even on one core. */
static inline void relax(unsigned *spins) {
    if (++*spins % 256) __builtin_ia32_pause();
    else nap();
}

static inline u64 mix(u64 x) {
    x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9u;
    return (x ^ x >> 29) + 0x9e3779b97f4a7c15u;
}

/* From 0 to 1. */
static inline double fraction(u64 x) { return (double)(int64_t)(x >> 11) * 0x1p-53; }

/* Of either sign and of many magnitudes, so that a sum depends on its order. */
static inline double real(u64 x) { return (double)((int64_t)x >> (x & 31)) * 0x1p-40; }

static inline u64 bits(double value) {
    u64 x;
    memcpy(&x, &value, sizeof x);
    return x;
}

static inline u64 long_bits(long double value) {
    u64 x;
    memcpy(&x, &value, sizeof x);
    return x;
}

/* Loads and stores of 1 to 32 bytes at any address, named by their bytes. */
#define SCALAR_ACCESS(bytes, type) \
    typedef type loose##bytes __attribute__((may_alias, aligned(1))); \
    static inline u64 load##bytes(const void *at) { return *(const loose##bytes *)at; } \
    static inline void store##bytes(void *at, u64 x) { *(loose##bytes *)at = (type)x; }
SCALAR_ACCESS(1, u8)
SCALAR_ACCESS(2, u16)
SCALAR_ACCESS(4, u32)
SCALAR_ACCESS(8, u64)

typedef u64 loose16 __attribute__((vector_size(16), may_alias, aligned(1)));
typedef u64 loose32 __attribute__((vector_size(32), may_alias, aligned(1)));

static inline u64 load16(const void *at) {
    loose16 lanes = *(const volatile loose16 *)at;
    return lanes[0] + 3 * lanes[1];
}

static inline u64 load32(const void *at) {
    loose32 lanes = *(const volatile loose32 *)at;
    return lanes[0] + 3 * lanes[1] + 5 * lanes[2] + 7 * lanes[3];
}

static inline void store16(void *at, u64 x) {
    loose16 lanes = {x, ~x};
    *(volatile loose16 *)at = lanes;
}

static inline void store32(void *at, u64 x) {
    loose32 lanes = {x, ~x, 3 * x, 5 * x};
    *(volatile loose32 *)at = lanes;
}

#ifdef __cplusplus
}
#endif
