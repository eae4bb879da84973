// The same loops on private memory, on shared memory, and then on memory that has two addresses.
// expect: accelerated
#include "../work.h"
#include <sys/shm.h>

enum { BYTES = 1 << 20, COUNT = BYTES / 8 };

__attribute__((noipa)) static void smooth(long n, double *to, const double *from) {
    for (long i = 0; i < n; i++) to[i] = from[i] * 0.5 + to[i] * 0.25;
}

static void run(double *to, const double *from, long n, int calls) {
    FOR(i, n) to[i] = i % 17;
    FOR(call, calls) {
        smooth(n, to, from);
        to[call % 50] += getppid() != 0;
    }
    print_checksum(to, n * sizeof *to);
}

static double *view(int file, int flags) { return mmap(0, BYTES, PROT_READ | PROT_WRITE, flags, file, 0); }

int main(void) {
    int file = memfd_create("twice", 0), segment = shmget(IPC_PRIVATE, BYTES, 0600);
    if (ftruncate(file, BYTES)) return 1;
    double *plain = random_doubles(COUNT), *first = view(file, MAP_SHARED), *anonymous = view(-1, MAP_SHARED | MAP_ANONYMOUS);
    double *attached[] = {shmat(segment, 0, 0), shmat(segment, 0, 0)};
    shmctl(segment, IPC_RMID, 0);
    // Long calls, and then short ones.
    for (long n = COUNT - 8, calls = 1500; n > 1000; n /= 100, calls *= 40) {
        run(random_doubles(COUNT), plain, n, calls);
        run(first, plain, n, calls);
        run(first + 1, view(file, MAP_SHARED), n, 30);
        run(first + 2, view(file, MAP_PRIVATE), n, 30);
        run(anonymous + 1, mremap(anonymous, 0, BYTES, MREMAP_MAYMOVE), n, 30);
        run(attached[0] + 3, attached[1], n, 30);
    }
}
