/* Threads run one short loop at once, on rows of their own. Its counter repeats from call to call, and its data do not. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 4, COLUMNS = 20000, FEW_COLUMNS = 22 };

static atomic_bool is_over;
static int columns;

__attribute__((noipa)) static void add_step(long *row, const long *step, int count) {
    for (int at = 0; at < count; at++) row[at] += step[at];
}

static void *work(void *wrong) {
    long row[COLUMNS] = {0}, step[COLUMNS], calls = 0;
    for (int at = 0; at < COLUMNS; at++) step[at] = at + 1;
    for (; !is_over; calls++) {
        add_step(row, step, columns);
        /* Keeps this loop from being lifted. */
        __asm__ volatile("fnop");
    }
    for (int at = 0; at < columns; at++) *(int *)wrong += row[at] != calls * step[at];
    return NULL;
}

static void run_for_a_second(int count) {
    pthread_t threads[THREADS];
    int wrong[THREADS] = {0};
    is_over = 0;
    for (int at = 0; at < count; at++) pthread_create(&threads[at], NULL, work, &wrong[at]);
    sleep(1);
    is_over = 1;
    for (int at = 0; at < count; at++) {
        pthread_join(threads[at], NULL);
        printf("%d wrong\n", wrong[at]);
    }
}

int main(void) {
    /* A loop that is first seen at the end of a call gets no kernel, so it starts with long calls. */
    columns = COLUMNS;
    run_for_a_second(1);
    columns = FEW_COLUMNS;
    run_for_a_second(THREADS);
}
