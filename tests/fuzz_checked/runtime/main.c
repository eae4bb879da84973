/* Plays the rounds. Usage: program ITERATIONS [time]
   With `time`, it tells on standard error the processor time of the loop and of the rounds, and their wall time. */
#include <fenv.h>
#include <time.h>

#include "internal.h"

enum { CHECKPOINTS = 16 };

long size, trips, rounds, round_number;
u64 salt, *inputs;
u32 *order;
sigjmp_buf escape;

static struct { long result; int error, flags, rounding, has_escaped; } ending;
static int is_timed;
static double loop_seconds, first_processor_time, first_wall_time;

void require(int condition, const char *what) {
    if (condition) return;
    perror(what);
    abort();
}

static double read_clock(clockid_t clock) {
    struct timespec now = {0, 0};
    if (is_timed) clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void shuffle_order(void) {
    order = malloc((size + 1) * sizeof *order);
    for (long at = 0; at <= size; at++) {
        long other = random_bits() % (at + 1);
        order[at] = other == at ? at : order[other];
        order[other] = at;
    }
}

/* Most rounds are nearly whole, and a few have next to no iterations. */
static long choose_trips(void) {
    if (rounds > 32 && random_bits() % 32 == 0) return random_bits() % 4;
    return size - random_bits() % (size / 4 + 1);
}

static void play_round(void) {
    trips = choose_trips();
    salt = random_bits();
    fill(inputs, trips * sizeof *inputs);
    inputs[trips] = 0;
    place_gaps();
    prepare();
    begin_company();
    loop_seconds -= read_clock(CLOCK_THREAD_CPUTIME_ID);
    feclearexcept(FE_ALL_EXCEPT);
    errno = 0;
    ending.has_escaped = 0;
    if (sigsetjmp(escape, 0)) ending.has_escaped = 1;
    else ending.result = play();
    ending.error = errno;
    ending.flags = fetestexcept(FE_ALL_EXCEPT);
    ending.rounding = fegetround();
    fesetenv(FE_DFL_ENV);
    loop_seconds += read_clock(CLOCK_THREAD_CPUTIME_ID);
    end_company();
    conclude();
    digest_round();
}

/* The loop itself may call `exit`. */
static void finish(void) {
    fesetenv(FE_DFL_ENV);
    double processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID), wall_time = read_clock(CLOCK_MONOTONIC);
    if (loop_seconds < 0) loop_seconds += processor_time;
    if (is_timed)
        fprintf(stderr, "%f %f %f\n", loop_seconds, processor_time - first_processor_time, wall_time - first_wall_time);
    digest_round();
    print_digests();
    dismiss_company();
}

int main(int count, char **words) {
    long iterations = count > 1 ? atol(words[1]) : 0;
    if (iterations < 1) {
        fprintf(stderr, "Usage: %s ITERATIONS [time]\n", words[0]);
        return 2;
    }
    is_timed = count > 2;
    rounds = (iterations + capacity - 1) / capacity;
    size = iterations / rounds;
    inputs = malloc((size + 1) * sizeof *inputs);
    shuffle_order();
    prepare_digests();
    watch("result, errno and flags", &ending, sizeof ending);
    setup();
    atexit(finish);
    first_processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    first_wall_time = read_clock(CLOCK_MONOTONIC);
    for (; round_number < rounds; round_number++) {
        play_round();
        if (round_number % (rounds / CHECKPOINTS + 1) == 0) print_digests();
    }
    return 0;
}
