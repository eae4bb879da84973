/* How near each asteroid comes to the Earth, with Kepler's equation solved by Newton's method.
   Shows: an array of structs with one field written, an inner loop that ends on data, libm, a loop entered once. */
#include <math.h>
#include "common.h"

struct asteroid {
    double axis, eccentricity, inclination, phase;
    double closest;
};

static double eccentric_anomaly(double mean, double eccentricity) {
    double anomaly = M_PI, step;
    do {
        step = (anomaly - eccentricity * sin(anomaly) - mean) / (1 - eccentricity * cos(anomaly));
        anomaly -= step;
    } while (fabs(step) > 1e-10);
    return anomaly;
}

static double distance_from_earth(const struct asteroid *body, double years) {
    double mean = fmod(body->phase + 2 * M_PI * years / pow(body->axis, 1.5), 2 * M_PI);
    double e = body->eccentricity, anomaly = eccentric_anomaly(mean, e);
    double along = body->axis * (cos(anomaly) - e), across = body->axis * sqrt(1 - e * e) * sin(anomaly);
    double x = along - cos(2 * M_PI * years), y = across * cos(body->inclination) - sin(2 * M_PI * years);
    double z = across * sin(body->inclination);
    return sqrt(x * x + y * y + z * z);
}

int main(int argc, char **argv) {
    int n = scaled(argc, argv, 20000), weeks = opaque(520);
    struct asteroid *asteroids = calloc(n, sizeof *asteroids);
    for (int i = 0; i < n; i++) {
        asteroids[i].axis = 0.8 + 2.5 * next_random();
        asteroids[i].eccentricity = 0.9 * next_random();
        asteroids[i].inclination = 0.5 * next_random();
        asteroids[i].phase = 2 * M_PI * next_random();
    }
#pragma omp parallel for schedule(dynamic, 16)
    for (int i = 0; i < n; i++) {
        double closest = INFINITY;
        for (int week = 0; week < weeks; week++)
            closest = fmin(closest, distance_from_earth(&asteroids[i], week / 52.0));
        asteroids[i].closest = closest;
    }
    print_checksum(asteroids, n * sizeof *asteroids);
}
