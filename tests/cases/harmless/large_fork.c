// A fork that takes longer than a tick must still get done, and vfork, posix_spawn and system must work.
// expect: accelerated
#include "../work.h"

#include <spawn.h>

int main(void) {
    size_t bytes = 1L << 30;
    char *large = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(large, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 1 << 16) large[at] = 1;
    int status;
    pid_t child;
    REPEAT(6) {
        work();
        if (!fork()) _exit(large[0]);
        wait(&status), printf("%d ", status);
        if (!vfork()) execlp("sh", "sh", "-c", "exit 2", NULL), _exit(9);
        wait(&status), printf("%d ", status);
        posix_spawnp(&child, "false", NULL, NULL, (char *[]){"false", NULL}, NULL);
        wait(&status), printf("%d %d\n", status, system("exit 3"));
    }
}
