// Another library takes the place of one that was accelerated.
// library: first.so -DSIGN=+
// library: second.so -DSIGN=-
// expect: accelerated
#include "../work.h"

#include <dlfcn.h>

#ifdef SIGN
void update(int n, double *c, const double *a) {
    FOR(i, n) FOR(j, n) FOR(k, n) c[i * n + j] = c[i * n + j] SIGN a[i * n + k] * a[k * n + j];
}
#else
int main(void) {
    double *c = random_doubles(N * N), *a = random_doubles(N * N);
    FOR(t, 3) {
        void *library = dlopen(t % 2 ? "./second.so" : "./first.so", RTLD_NOW);
        REPEAT(20) ((void (*)(int, double *, double *))dlsym(library, "update"))(N, c, a);
        dlclose(library);
        print_checksum(c, N * N * 8);
    }
}
#endif
