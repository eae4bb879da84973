/* Installs the program's signal handlers, and makes the causes of signals. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "internal.h"

enum { STACK_BYTES = 1 << 18 };

static void (*handlers[NSIG])(void *address);
static __thread int is_program_thread;

static void dispatch(int number, siginfo_t *details, void *context) {
    (void)context;
    if (!is_program_thread) broken("handlers run on the program's thread");
    handlers[number](details->si_addr);
}

void on_signal(int number, void (*handler)(void *address), int on_own_stack) {
    /* A fault's handler may leave by a jump that does not restore the mask. */
    int flags = SA_SIGINFO | SA_RESTART | (number == SIGALRM ? 0 : SA_NODEFER);
    if (on_own_stack) {
        stack_t stack = {.ss_sp = map_private(STACK_BYTES), .ss_size = STACK_BYTES};
        require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
        flags |= SA_ONSTACK;
    }
    is_program_thread = 1;
    handlers[number] = handler;
    struct sigaction action = {.sa_sigaction = dispatch, .sa_flags = flags};
    require(sigaction(number, &action, NULL) == 0, "sigaction");
}

void start_timer(int microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    require(setitimer(ITIMER_REAL, &timer, NULL) == 0, "setitimer");
}

void protect(void *page, int may_read, int may_write) {
    require(mprotect(page, PAGE, (may_read ? PROT_READ : 0) | (may_write ? PROT_WRITE : 0)) == 0, "mprotect");
}
