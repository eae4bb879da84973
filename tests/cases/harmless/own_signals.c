// The program resets every handler, handles a signal that is ignored by default, and runs its own profiling timer.
// expect: accelerated
#include "../work.h"

static volatile int urgent, profiled;
static void count(int signal) { *(signal == SIGURG ? &urgent : &profiled) += 1; }

int main(void) {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = count}, NULL);
    signal(SIGPROF, count);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    work();
    raise(SIGURG);
    while (!profiled) {}
    printf("%d %d\n", urgent, signal(SIGURG, SIG_IGN) == count);
}
