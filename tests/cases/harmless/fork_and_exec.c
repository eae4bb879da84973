// The child of a fork has no helper threads, and a tick may be pending at exec.
// expect: accelerated
#include "../work.h"

int main(int argc, char **argv) {
    int status;
    work();
    if (argc > 1) return 7;
    if (!fork()) work(), execl(argv[0], argv[0], "again", NULL);
    pid_t first = wait(&status), second = wait(NULL);
    printf("%d %d, then no child: %d\n", first > 0, WEXITSTATUS(status), second == -1 && errno == ECHILD);
    work();
}
