#include "nest.h"

void fail(int at) {
    if (at > 0) throw Failure{at};
}
