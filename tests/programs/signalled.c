/* Starts its arguments as a job whose last part is this program again, and signals the job in every way. The job
 * reports each signal through a pipe, so the sender goes on as soon as one has arrived. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct arrival { int signal, value; };
enum { REPORTS = 9, FROM_ITSELF = 1, FROM_ITS_CHILD, TO_ITS_PARENT };
#define MARK (SIGRTMIN + 5)

static void report(int signal, int value) {
    struct arrival arrival = {signal, value};
    if (write(REPORTS, &arrival, sizeof arrival) < 0) _exit(1);
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    int order = signal == MARK ? info->si_value.sival_int : 0;
    if (order == FROM_ITSELF) kill(0, SIGRTMIN);
    if (order == TO_ITS_PARENT) kill(getppid(), SIGUSR2);
    if (order == FROM_ITS_CHILD && !fork()) kill(0, SIGRTMIN), _exit(0);
    if (order == FROM_ITS_CHILD) wait(NULL);
    report(signal, info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
}

static int job(void) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    int handled[] = {SIGUSR1, SIGTERM, SIGINT, SIGRTMIN, MARK};
    for (int at = 0; at < 5; at++) sigaction(handled[at], &action, NULL);
    report(0, getpid());
    for (;;) pause();
}

static int reports;
static pid_t leader, program;

static struct arrival next(void) {
    struct arrival arrival;
    if (read(reports, &arrival, sizeof arrival) != sizeof arrival) exit(1);
    return arrival;
}

static void order(int value) { sigqueue(leader, MARK, (union sigval){.sival_int = value}); }

/* The mark has the highest number and takes the longest way, so it comes after all that was sent before. */
static void tally(const char *what, int signal) {
    int count = 0, sum = 0;
    for (int round = 0; round < 2; round++) {
        order(-1);
        for (struct arrival one; (one = next()).signal != MARK || one.value != -1;)
            if (one.signal == signal) count++, sum = sum * 31 % 1000003 + one.value;
    }
    printf("%s: %d times, values %d\n", what, count, sum);
}

static void await_state(const char *letters) {
    char path[40], line[200];
    sprintf(path, "/proc/%d/stat", program);
    for (;; usleep(2000)) {
        FILE *file = fopen(path, "r");
        if (!file || !fgets(line, sizeof line, file)) exit(1);
        fclose(file);
        if (strchr(letters, strrchr(line, ')')[2])) return;
    }
}

static void await_change(const char *what, int options) {
    int status;
    waitpid(leader, &status, options);
    printf("%s: %#x\n", what, status);
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "job")) return job();
    int ends[2], signal;
    sigset_t from_job;
    sigemptyset(&from_job), sigaddset(&from_job, SIGUSR2);
    setvbuf(stdout, NULL, _IONBF, 0);
    alarm(60);
    if (pipe(ends)) return 1;
    if (!(leader = fork())) {
        strcmp(argv[1], "session") ? setpgid(0, 0) : setsid();
        dup2(ends[1], REPORTS), close(1), close(2);
        execv(argv[2], argv + 2);
    }
    sigprocmask(SIG_BLOCK, &from_job, NULL);
    close(ends[1]), reports = ends[0], program = next().value;
    pid_t targets[] = {-leader, leader, program};
    for (int at = 0; at < 3; at++) {
        kill(targets[at], SIGTERM), tally("one plain signal", SIGTERM);
        for (int count = 0; count < 200; count++) kill(targets[at], SIGRTMIN);
        tally("a burst of queued ones", SIGRTMIN);
    }
    for (int count = 0; count < 300; count++) kill(targets[count % 3], SIGRTMIN);
    tally("a burst to all in turn", SIGRTMIN);
    for (int value = 1; value <= 100; value++) sigqueue(leader, SIGRTMIN, (union sigval){.sival_int = value});
    tally("values, in order", SIGRTMIN);
    for (int count = 0; count < 300; count++) kill(-leader, SIGUSR1), next();
    tally("left over from a rally with the group", SIGUSR1);
    order(FROM_ITSELF), tally("from itself to its group", SIGRTMIN);
    order(FROM_ITS_CHILD), tally("from its child to its group", SIGRTMIN);
    order(TO_ITS_PARENT), sigwait(&from_job, &signal), tally("back from its parent", SIGUSR2);
    /* Stopped through one target, and continued through another. A group's stop needs the group or its leader. */
    for (int stop = 0; stop < 3; stop++)
        for (int resume = 0; resume < (stop ? 3 : 2); resume++) {
            kill(targets[stop], SIGSTOP), await_change("stopped", WUNTRACED), await_state("T");
            kill(targets[resume], SIGCONT), await_change("continued", WCONTINUED), await_state("RS");
            kill(leader, SIGINT), tally("after that", SIGINT);
        }
    kill(program, SIGSTOP), await_change("stopped", WUNTRACED);
    kill(program, SIGKILL), await_change("killed", 0);
}
