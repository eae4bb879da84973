/* The program's other threads and processes. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal.h"

int has_company;

static struct {
    void (*task)(long trips, u64 salt);
    enum body body;
    enum turn turn;
    long first_round;
    pid_t process;
} companion;

static struct meeting {
    sem_t begun, ended;
    long trips;
    u64 salt;
    int is_round_over, is_dismissed;
} *meeting;

/* The timer's signal must go to the thread that runs the loop. */
static void start_thread(void *(*function)(void *), void *argument) {
    sigset_t alarm, before;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, &before);
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, argument) == 0, "pthread_create");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore)) require(errno == EINTR, "sem_wait");
}

static void *follow_rounds(void *unused) {
    for (await(&meeting->begun); !meeting->is_dismissed; await(&meeting->begun)) {
        companion.task(meeting->trips, meeting->salt);
        sem_post(&meeting->ended);
    }
    return unused;
}

static void start_companion(void) {
    has_company = 1;
    if (companion.body == THREAD) {
        start_thread(follow_rounds, NULL);
        return;
    }
    companion.process = fork();
    require(companion.process >= 0, "fork");
    if (companion.process) return;
    follow_rounds(NULL);
    _exit(0);
}

void accompany(void (*task)(long trips, u64 salt), enum body body, enum turn turn, int onset) {
    companion.task = task;
    companion.body = body;
    companion.turn = turn;
    companion.first_round = rounds * onset / 100;
    meeting = map_shared(sizeof *meeting);
    sem_init(&meeting->begun, 1, 0);
    sem_init(&meeting->ended, 1, 0);
}

void begin_company(void) {
    if (!companion.task) return;
    if (round_number == companion.first_round) start_companion();
    meeting->trips = trips;
    meeting->salt = salt;
    RELEASE(meeting->is_round_over, 0);
    if (has_company) sem_post(&meeting->begun);
    else if (companion.turn == BEFORE_LOOP) companion.task(trips, salt);
}

void end_company(void) {
    if (!companion.task) return;
    RELEASE(meeting->is_round_over, 1);
    if (has_company) await(&meeting->ended);
    else if (companion.turn == AFTER_LOOP) companion.task(trips, salt);
}

void dismiss_company(void) {
    if (!has_company) return;
    meeting->is_dismissed = 1;
    sem_post(&meeting->begun);
    int status = 0;
    if (companion.process) waitpid(companion.process, &status, 0);
    printf("the companion's status: %d\n", status);
}

int is_round_over(void) { return ACQUIRE(meeting->is_round_over); }

/* Whether a signal cuts the sleep short must not show in `errno`. */
void nap(void) {
    int before = errno;
    usleep(1);
    errno = before;
}

static void *sleep_forever(void *unused) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;) pthread_cond_wait(&never, &mutex);
    return unused;
}

void start_sleeper(void) { start_thread(sleep_forever, NULL); }

static u64 wakings;

static void *wake_forever(void *microseconds) {
    for (;;) {
        usleep((uintptr_t)microseconds);
        RELEASE(wakings, wakings + 1);
    }
    return NULL;
}

const u64 *start_waker(int microseconds) {
    start_thread(wake_forever, (void *)(uintptr_t)microseconds);
    return &wakings;
}
