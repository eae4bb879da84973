/* Decides how long to repeat a round. Alone, twice is enough. Under Outboard the program goes on until the logs of
 * OUTBOARD_DUMP show a kernel that has had time to run, or stop growing. It sleeps while the worker runs, to save
 * processor time. None of this shows in the output. */
#include <fcntl.h>
#include <glob.h>
#include <time.h>

#include "driver.h"

/* In this thread's processor time. Outboard samples every 4 ms, and each message waits for a sample. */
enum {
    MILLI = 1000000,
    BETWEEN_LOOKS = 3 * MILLI,
    AFTER_KERNEL = 10 * MILLI,
    AFTER_ATTEMPT = 24 * MILLI,
    LONGEST_HEAT = 140 * MILLI,
};
enum { REST_MICROS = 3000, MOST_RESTS = 1000 };
/* Of the worker's time. The few nests that take longer would use most of a long run, so they are left to the programs
 * that OUTBOARD_PATIENT holds up. */
enum { LONGEST_WAIT = 350 * MILLI };

struct board *board;

struct progress { long log_bytes, kernels; };

static pid_t worker;
static struct {
    long spent, end, looked, rounds, rests;
    bool has_kernel;
    struct progress progress;
} heat;

static long nanos(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void read_text(const char *path, char *text, size_t room) {
    int file = open(path, O_RDONLY);
    ssize_t length = file < 0 ? 0 : read(file, text, room - 1);
    text[length < 0 ? 0 : length] = 0;
    if (file >= 0) close(file);
}

static glob_t thread_files(pid_t process, const char *name) {
    char pattern[64];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/%s", process, name);
    glob(pattern, GLOB_NOSORT, NULL, &found);
    return found;
}

static bool is_worker(pid_t process) {
    char path[64], arguments[32] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", process);
    read_text(path, arguments, sizeof arguments);
    return !memcmp(arguments, "outboard\0worker", sizeof "outboard\0worker");
}

/* Among the launcher's children. Zero if it has not started. */
static pid_t find_worker(void) {
    pid_t worker = 0;
    glob_t lists = thread_files(getppid(), "children");
    for (size_t at = 0; at < lists.gl_pathc && !worker; at++) {
        char text[200], *next = text;
        read_text(lists.gl_pathv[at], text, sizeof text);
        do worker = strtol(next, &next, 10);
        while (worker && !is_worker(worker));
    }
    globfree(&lists);
    return worker;
}

static bool is_running(pid_t process) {
    bool found = false;
    glob_t states = thread_files(process, "stat");
    for (size_t at = 0; at < states.gl_pathc && !found; at++) {
        char text[100];
        read_text(states.gl_pathv[at], text, sizeof text);
        found = strstr(text, ") R ") || strstr(text, ") D ");
    }
    globfree(&states);
    return found;
}

static bool has_worked_long(void) {
    clockid_t clock;
    return worker && !clock_getcpuclockid(worker, &clock) && nanos(clock) > LONGEST_WAIT;
}

/* Gives whether it was at work. */
static bool wait_for_worker(void) {
    int rests = 0;
    for (; worker && heat.rests < MOST_RESTS && !has_worked_long() && is_running(worker); rests++, heat.rests++) {
        board->is_resting = true;
        usleep(REST_MICROS * (1 + (rests < 16 ? rests / 4 : 4)));
    }
    board->is_resting = false;
    return rests > 1;
}

static struct progress read_logs(void) {
    struct progress progress = {0};
    glob_t logs = {0};
    glob("*.log", GLOB_NOSORT, NULL, &logs);
    for (size_t at = 0; at < logs.gl_pathc; at++) {
        char text[4000];
        read_text(logs.gl_pathv[at], text, sizeof text);
        progress.log_bytes += strlen(text);
        for (const char *next = text; (next = strstr(next, "compile: ")); next++) progress.kernels++;
    }
    globfree(&logs);
    return progress;
}

static void look(void) {
    if (!worker) worker = find_worker();
    bool was_busy = wait_for_worker();
    struct progress progress = read_logs();
    if (heat.has_kernel) return;
    heat.has_kernel = progress.kernels > heat.progress.kernels;
    if (heat.has_kernel) heat.end = heat.spent + AFTER_KERNEL;
    else if (has_worked_long()) heat.end = heat.spent;
    else if (progress.log_bytes > heat.progress.log_bytes) heat.end = heat.spent + AFTER_ATTEMPT;
    else if (was_busy && heat.end < heat.spent + AFTER_KERNEL) heat.end = heat.spent + AFTER_KERNEL;
    heat.progress = progress;
}

static bool is_aided(void) { return getenv("OUTBOARD_SESSION"); }

/* It ends after `millis` if the worker does nothing. */
void begin_heat(int millis) {
    heat.spent = 0;
    heat.end = millis * MILLI;
    heat.rounds = 0;
    heat.has_kernel = false;
    if (is_aided()) heat.progress = read_logs();
    heat.looked = nanos(CLOCK_THREAD_CPUTIME_ID);
}

bool wants_more_heat(void) {
    if (heat.rounds++ == 0) return true;
    if (!is_aided()) return false;
    long since = nanos(CLOCK_THREAD_CPUTIME_ID) - heat.looked;
    if (since < BETWEEN_LOOKS) return true;
    heat.spent += since;
    look();
    heat.looked = nanos(CLOCK_THREAD_CPUTIME_ID);
    return heat.spent < heat.end && heat.spent < LONGEST_HEAT;
}
