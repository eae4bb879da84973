// After kernels have run, children enter sandboxes that would kill the agent, each in another way, and compute again.
// expect: accelerated
// expect: says entered a sandbox
#include "../work.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_##verdict)
#define FILTER(otherwise, ...)                                                                                    \
    {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), __VA_ARGS__, BPF_STMT(BPF_RET, SECCOMP_RET_##otherwise)}
#define PROGRAM(rules) (&(struct sock_fprog){sizeof rules / sizeof *rules, rules})

static struct sock_filter only_output[] = FILTER(KILL_PROCESS, ON(write, ALLOW), ON(exit, ALLOW), ON(exit_group, ALLOW));
static struct sock_filter no_timers[] =
    FILTER(ALLOW, ON(timer_create, KILL_PROCESS), ON(membarrier, TRAP), ON(mremap, KILL_PROCESS), ON(madvise, KILL_THREAD));
static double *a, *c;

/* Its number is no constant, so nothing can see what it is for. */
OPAQUE __attribute__((noipa)) static long bare_call(long number, long first, long second, void *third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

static void multiply(void) { REPEAT(4) product(N, c, a, a); }

static void *from_a_thread(void *done) {
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, PROGRAM(no_timers));
    *(volatile int *)done = 1;
    for (;;) pause();
}

int main(int argc, char **argv) {
    a = random_doubles(N * N), c = calloc(N * N, sizeof *c);
    if (argc > 1) return multiply(), c[7] > 0 ? 42 : 1;
    work();
    FOR(way, 6) {
        int status;
        volatile int done = 0;
        pthread_t thread;
        if (!fork()) {
            multiply();
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            if (way == 0) prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
            if (way == 1) prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(only_output));
            if (way == 2) bare_call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, PROGRAM(no_timers));
            if (way == 3 || way == 4) syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, PROGRAM(no_timers));
            if (way == 4) execl(argv[0], argv[0], "again", NULL);
            if (way == 5) {
                pthread_create(&thread, NULL, from_a_thread, (void *)&done);
                while (!done) product(N, calloc(N * N, sizeof *c), a, a);
            }
            multiply();
            char line[] = {'a' + way, 'a' + (long)c[N + 1] % 26, '\n'};
            syscall(way ? SYS_exit_group : SYS_exit, write(1, line, sizeof line));
        }
        wait(&status);
        printf("%x\n", status), fflush(stdout);
    }
}
