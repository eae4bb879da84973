// The program is held to one core and to little address space.
// expect: accelerated
#include "../work.h"

#include <sched.h>
#include <sys/resource.h>

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    setrlimit(RLIMIT_AS, &(struct rlimit){40 << 20, 40 << 20});
    work();
}
