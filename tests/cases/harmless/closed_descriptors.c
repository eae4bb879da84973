// The program closes every descriptor and clears its environment. Nothing else takes one.
// expect: accelerated
#include "../work.h"

int main(void) {
    for (int fd = 3; fd < 1024; fd++) close(fd);
    clearenv();
    work();
    printf("%d\n", open("/dev/null", O_RDONLY));
}
