/* A seccomp filter against system calls that the program itself no longer needs. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "driver.h"

/* The setting `forbidden` has a bit for each. The loader needs the first few, and so does the making of the cells. */
static const int CALLS[] = {
    SYS_mprotect, SYS_mmap, SYS_munmap, SYS_memfd_create, SYS_clone, SYS_clone3, SYS_timer_create, SYS_timer_settime,
    SYS_timer_delete, SYS_mremap, SYS_madvise, SYS_membarrier, SYS_futex, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_process_vm_readv, SYS_mincore, SYS_rt_sigreturn,
};
enum { COUNT = sizeof CALLS / sizeof *CALLS, START_CALLS = 4 };

static void install_filter(int first_call) {
    unsigned action = is("verdict", "kill")   ? SECCOMP_RET_KILL_PROCESS
                      : is("verdict", "trap") ? SECCOMP_RET_TRAP
                                              : SECCOMP_RET_ERRNO | EPERM;
    struct sock_filter rules[2 * COUNT + 2], *next = rules;
    *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
    for (int at = first_call; at < COUNT; at++) {
        /* No filter that is meant to let a program go on makes a return from a signal fail. */
        if (!(number("forbidden") >> at & 1) || (CALLS[at] == SYS_rt_sigreturn && is("verdict", "error"))) continue;
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, CALLS[at], 0, 1);
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET, action);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {.len = next - rules, .filter = rules};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (is("sandbox", "syscall")) REQUIRE(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
    else REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Starts the program again under the filter. */
void inherit_sandbox(char **arguments) {
    if (!is("sandbox", "inherited") || getenv("IS_SANDBOXED")) return;
    REQUIRE(!setenv("IS_SANDBOXED", "1", 1));
    install_filter(START_CALLS);
    REQUIRE(!execv(arguments[0], arguments));
}

void enter_sandbox(void) {
    if (is("sandbox", "prctl") || is("sandbox", "syscall")) install_filter(0);
}
