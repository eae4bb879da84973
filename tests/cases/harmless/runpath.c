// dlopen searches the RUNPATH of whoever calls it.
// build: gcc -O2 -Wl,--enable-new-dtags,-rpath,$ORIGIN
// library: beside.so -DLIBRARY
// expect: accelerated
#include "../work.h"

#include <dlfcn.h>

#ifdef LIBRARY
void entry(void) { work(); }
#else
int main(void) { ((void (*)(void))dlsym(dlopen("beside.so", RTLD_NOW), "entry"))(); }
#endif
