// refusing CALL: works under a filter that makes one system call fail, given by its number.
#include "../cases/work.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

OPAQUE static void square_root(int n, double *y, const double *x) { FOR(i, n) y[i] = sqrt(x[i]) + 1; }

static void *mapping(int file, size_t bytes) { return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0); }

int main(int argc, char **argv) {
    enum { COUNT = 1 << 16 };
    double *a = random_doubles(N * N), *b = random_doubles(N * N), *c = calloc(N * N, sizeof *c);
    int file = memfd_create("twice", 0);
    if (ftruncate(file, COUNT * sizeof *c)) return 98;
    double *one = mapping(file, COUNT * sizeof *c), *other = mapping(file, COUNT * sizeof *c);
    printf("begun\n");

    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, atoi(argv[1]), 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
        return 99;

    errno = EDOM;
    REPEAT(10) product(N, c, a, b);
    REPEAT(60) square_root(COUNT - argc, one + 1, other), fflush(stdout);
    printf("errno %d\n", errno);
    print_checksum(c, N * N * sizeof *c);
    print_checksum(one, COUNT * sizeof *c);
}
