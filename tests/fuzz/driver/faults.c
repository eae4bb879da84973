/* Makes part of the pool fault, and handles that by resuming or by leaving the nest. */
#include <setjmp.h>
#include <signal.h>

#include "driver.h"

enum { HANDLER_STACK = 1 << 16 };

static const struct party *trapped;
static bool resumes, is_short_file;
static sigjmp_buf way_out;

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)context;
    size_t offset = trapped ? (uintptr_t)info->si_addr - (uintptr_t)trapped->pool : SIZE_MAX;
    REQUIRE(offset < pool_bytes());
    note(signal);
    note(offset);
    if (!resumes) siglongjmp(way_out, 1);
    size_t page = offset / PAGE * PAGE;
    if (is_short_file) REQUIRE(!ftruncate(trapped->file, page + PAGE));
    else REQUIRE(!mprotect((char *)trapped->pool + page, PAGE, PROT_READ | PROT_WRITE));
}

void catch_faults(void) {
    if (is("trap", "")) return;
    resumes = is("handler", "resumes");
    is_short_file = is("trap", "short_file");
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (is("stack", "coroutine") || number("handler_stack")) {
        stack_t stack = {.ss_sp = map_pages(HANDLER_STACK, MAP_PRIVATE), .ss_size = HANDLER_STACK};
        REQUIRE(!sigaltstack(&stack, NULL));
        action.sa_flags |= SA_ONSTACK;
    }
    REQUIRE(!sigaction(is_short_file ? SIGBUS : SIGSEGV, &action, NULL));
}

/* The trap begins some way into a window, so that the nest is under way when it comes there. */
void set_trap(const struct party *party, const struct round *round) {
    int cell = (number("trap_window") + round->mischief) % 4 * window + round->n * pitch / 2;
    size_t start = cell * sizeof(ELEMENT) / PAGE * PAGE, rest = pool_bytes() - start;
    size_t length = round->mischief == NO_MISCHIEF || rest < 2 * PAGE ? rest : 2 * PAGE;
    if (is_short_file) REQUIRE(!ftruncate(party->file, start));
    else REQUIRE(!mprotect((char *)party->pool + start, length, is("trap", "writes") ? PROT_READ : PROT_NONE));
}

void run_with_faults(const struct party *party, void (*work)(void)) {
    trapped = party;
    if (!sigsetjmp(way_out, 1)) work();
    trapped = NULL;
}

void clear_trap(const struct party *party) {
    if (is_short_file) REQUIRE(!ftruncate(party->file, pool_bytes()));
    else REQUIRE(!mprotect(party->pool, pool_bytes(), PROT_READ | PROT_WRITE));
}
