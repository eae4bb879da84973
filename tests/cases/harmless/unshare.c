// unshare refuses CLONE_THREAD while a process has other threads.
// expect: accelerated
#include "../work.h"

#include <sched.h>

int main(void) {
    work();
    printf("%d\n", unshare(CLONE_THREAD));
    work();
}
