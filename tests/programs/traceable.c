/* Lets any process of the same user attach, also where Yama would not, unless UNTRACEABLE is set. */
#include <stdlib.h>
#include <sys/prctl.h>

__attribute__((constructor)) static void allow(void) {
    if (getenv("UNTRACEABLE")) prctl(PR_SET_DUMPABLE, 0);
    else prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}
