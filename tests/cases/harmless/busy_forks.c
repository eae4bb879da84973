// Forks from the first tick on, and then from a handler that interrupts a fork.
// expect: accelerated
#include "../work.h"

static volatile int replacements = 100;

static void start_child(void) {
    if (!fork()) _exit(0);
}

static void replace(int signal) {
    while (waitpid(-1, 0, WNOHANG) > 0)
        if (replacements > 0) replacements--, start_child();
}

int main(void) {
    REPEAT(200) start_child(), wait(0);
    signal(SIGCHLD, replace);
    REPEAT(100) start_child();
    while (replacements > 0) usleep(1000);
    signal(SIGCHLD, SIG_IGN);
    REPEAT(4) work();
}
