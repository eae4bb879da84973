// The program asks the C library's own handle for prctl, as Python's ctypes does, and forbids that call from then on.
// expect: same
#include "../work.h"
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(void) {
    int (*control)(int, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_prctl, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    work();
    printf("%d\n", control(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    printf("%d\n", control(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    work();
}
