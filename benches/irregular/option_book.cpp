// Values a book of American options on binomial trees, and sums it by desk.
// Shows: a walk along a std::list, new[] in each iteration, floating-point sums into scattered cells and one total.
#include <algorithm>
#include <cmath>
#include <list>
#include <vector>
#include "common.h"

constexpr int DESKS = 16;

struct Option {
    double spot, strike, volatility, years;
    int desk;
    bool is_call;
    double payoff(double price) const { return std::max(0.0, is_call ? price - strike : strike - price); }
};

static double value(const Option &option, double rate) {
    const int steps = int(option.years * 250);
    const double dt = option.years / steps, up = std::exp(option.volatility * std::sqrt(dt));
    const double discount = std::exp(-rate * dt), rise = (1 / discount - 1 / up) / (up - 1 / up);
    double *values = new double[steps + 1];
    for (int i = 0; i <= steps; i++) values[i] = option.payoff(option.spot * std::pow(up, 2 * i - steps));
    for (int step = steps - 1; step >= 0; step--) {
        double price = option.spot * std::pow(up, -step);
        for (int i = 0; i <= step; i++, price *= up * up)
            values[i] = std::max(option.payoff(price), discount * (rise * values[i + 1] + (1 - rise) * values[i]));
    }
    const double today = values[0];
    delete[] values;
    return today;
}

int main(int argc, char **argv) {
    const int n = scaled(argc, argv, 40000);
    std::list<Option> book;
    for (int i = 0; i < n; i++)
        book.push_back({100, 70 + 60 * next_random(), 0.1 + 0.4 * next_random(), 0.1 + 2 * next_random(),
                        int(DESKS * next_random()), next_random() < 0.5});
    double by_desk[DESKS] = {}, total = 0;
#ifdef _OPENMP
    const std::vector<Option> options(book.begin(), book.end());
#else
    const std::list<Option> &options = book;
#endif
#pragma omp parallel for schedule(dynamic, 16) reduction(+ : by_desk, total)
    for (const Option &option : options) {
        const double worth = value(option, 0.03);
        by_desk[option.desk] += worth;
        total += worth;
    }
    printf("total %.17g\n", total);
    print_checksum(by_desk, sizeof by_desk);
}
