// An aligned load faults at its first misaligned address, before anything is stored. Another process sees that.
// expect: accelerated
#include <emmintrin.h>
#include <sys/resource.h>
#include "../work.h"

enum { COUNT = 100000 };

OPAQUE static void halve(long n, double *restrict out, const double *restrict in) {
    for (long i = 0; i < n; i += 2) _mm_storeu_pd(out + i, _mm_load_pd(in + i) * 0.5 + _mm_loadu_pd(out + i) * 0.25);
}

int main(int argc, char **argv) {
    double *in = random_doubles(COUNT + 2);
    double *out = mmap(0, COUNT * sizeof *out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fork() == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        REPEAT(4001) halve(COUNT + 1 - argc, out, in + (round == 4000)), rand();
        _exit(0);
    }
    int status;
    wait(&status);
    printf("signal %d\n", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    print_checksum(out, COUNT * sizeof *out);
}
