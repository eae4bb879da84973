/* The far field of slits with several profiles, by adaptive Simpson quadrature. A few wide slits take most of the time.
   Shows: recursion, function pointers, libm, very uneven iterations. */
#include <math.h>
#include "common.h"

struct slit {
    double (*profile)(double x);
    double wavenumber;
};

static double gaussian(double x) { return exp(-4 * x * x); }
static double lorentzian(double x) { return 1 / (1 + 25 * x * x); }
static double circular(double x) { return sqrt(1 - x * x); }

static double wave(const struct slit *slit, double x) { return slit->profile(x) * cos(slit->wavenumber * x); }

static double integrate(const struct slit *slit, double a, double b, double fa, double fm, double fb, int depth) {
    double m = (a + b) / 2, fl = wave(slit, (a + m) / 2), fr = wave(slit, (m + b) / 2);
    double coarse = (b - a) / 6 * (fa + 4 * fm + fb), fine = (b - a) / 12 * (fa + 4 * fl + 2 * fm + 4 * fr + fb);
    if (depth == 0 || fabs(fine - coarse) < 1e-8 * (b - a)) return fine + (fine - coarse) / 15;
    return integrate(slit, a, m, fa, fl, fm, depth - 1) + integrate(slit, m, b, fm, fr, fb, depth - 1);
}

int main(int argc, char **argv) {
    static double (*const profiles[])(double) = {gaussian, lorentzian, circular};
    int n = scaled(argc, argv, 20000);
    struct slit *slits = malloc(n * sizeof *slits);
    double *amplitude = malloc(n * sizeof *amplitude);
    for (int i = 0; i < n; i++) {
        slits[i].profile = profiles[(int)(3 * next_random())];
        slits[i].wavenumber = 20 / (next_random() + 0.0005);
    }
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < n; i++) {
        const struct slit *slit = &slits[i];
        amplitude[i] = 2 * integrate(slit, 0, 1, wave(slit, 0), wave(slit, 0.5), wave(slit, 1), 30);
    }
    print_checksum(amplitude, n * sizeof *amplitude);
}
