// With no signal stack, a handler that asks for one runs on the coroutine's own stack, and may switch away from it.
// expect: accelerated
#include "../work.h"
#include <ucontext.h>

static ucontext_t scheduler, task;
static volatile int steps;

static void yield(int signal) { swapcontext(&task, &scheduler); }

static void step(void) {
    for (;; steps++) raise(SIGUSR1);
}

int main(void) {
    static char stack[1 << 16];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = yield, .sa_flags = SA_ONSTACK}, 0);
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&task, step, 0);
    while (steps < 3) swapcontext(&scheduler, &task), work();
}
