/* Stacks with little room: a coroutine's, a signal handler's, and an alternate stack that the program never uses. */
#include <signal.h>
#include <ucontext.h>

#include "driver.h"

enum { GUARD = 16 * PAGE, IDLE_BYTES = 2048, PAINT = 0x5a };

static stack_t stack;
static void (*handler_work)(void);

static stack_t guarded_stack(size_t bytes) {
    char *pages = map_pages(GUARD + bytes, MAP_PRIVATE);
    REQUIRE(!mprotect(pages, GUARD, PROT_NONE));
    return (stack_t){.ss_sp = memset(pages + GUARD, PAINT, bytes), .ss_size = bytes};
}

static void on_signal(int signal) {
    (void)signal;
    handler_work();
}

void prepare_stacks(void) {
    size_t room = number("stack_room"), signal_frame = sysconf(_SC_MINSIGSTKSZ);
    if (is("stack", "coroutine")) stack = guarded_stack(room);
    if (is("stack", "handler")) {
        stack = guarded_stack(signal_frame + room);
        REQUIRE(!sigaltstack(&stack, NULL));
        REQUIRE(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL));
    }
    if (is("stack", "idle")) {
        stack = guarded_stack(IDLE_BYTES);
        /* Some kernels refuse a stack that cannot hold a signal's frame. */
        if (sigaltstack(&stack, NULL)) stack = guarded_stack(signal_frame);
        REQUIRE(!sigaltstack(&stack, NULL));
    }
}

void run_on_chosen_stack(void (*work)(void)) {
    if (is("stack", "coroutine")) {
        ucontext_t outside, inside;
        REQUIRE(!getcontext(&inside));
        inside.uc_stack = stack;
        inside.uc_link = &outside;
        makecontext(&inside, work, 0);
        REQUIRE(!swapcontext(&outside, &inside));
    } else if (is("stack", "handler")) {
        handler_work = work;
        REQUIRE(!raise(SIGUSR1));
    } else {
        work();
    }
}

void report_idle_stack(void) {
    if (!is("stack", "idle")) return;
    stack_t found;
    REQUIRE(!sigaltstack(NULL, &found));
    say("the alternate stack is the program's", found.ss_sp == stack.ss_sp && found.ss_size == stack.ss_size);
    digest = 0;
    note_bytes(stack.ss_sp, stack.ss_size);
    say("its contents", digest);
}
