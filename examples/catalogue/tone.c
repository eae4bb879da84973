/* A library of your own. */
#include <math.h>

/* Compresses the range of the samples. */
void compress(int count, float gain, const float *samples, float *compressed) {
    for (int at = 0; at < count; at++) {
        float loud = samples[at] * gain;
        compressed[at] = loud / sqrtf(1 + loud * loud);
    }
}
