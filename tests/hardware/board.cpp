// A board behind a pseudo-terminal: the Verilated `outboard_top`, whose serial pins it drives and samples bit by bit.
//
// Arguments: clock cycles for each bit, parity (0 none, 1 odd, 2 even), stop bits, and of how many bytes one is dropped
// or flipped (0 for none). It prints the terminal's path. For each line on standard input it prints the cycles from the
// first start bit to the last stop bit of each exchange in all, the bytes and the faults so far. It ends with that input.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fcntl.h>
#include <poll.h>
#include <random>
#include <termios.h>
#include <unistd.h>
#include "Vdesign.h"

int main(int, char **argv) {
    const double bit = atof(argv[1]);
    const int parity = atoi(argv[2]), length = 9 + (parity != 0) + atoi(argv[3]), rarity = atoi(argv[4]);
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    if (master < 0 || grantpt(master) || unlockpt(master) || open(ptsname(master), O_RDWR | O_NOCTTY) < 0) return 1;
    termios settings;
    tcgetattr(master, &settings), cfmakeraw(&settings), tcsetattr(master, TCSANOW, &settings);
    printf("%s\n", ptsname(master)), fflush(stdout);

    std::mt19937 random(1);
    long cycle = 0, busy = 0, bytes = 0, faults = 0, quiet = 0;
    auto survives = [&](unsigned char &byte) {
        bytes++;
        if (!rarity || random() % rarity) return true;
        faults++, byte ^= 1 << random() % 8;
        return random() % 2 == 0;
    };
    auto framed = [&](unsigned byte) {
        unsigned check = parity ? __builtin_parity(byte) ^ (parity == 1) : 1;
        return (byte << 1 | check << 9 | ~0u << 10) & ((1u << length) - 1);
    };
    Vdesign top;
    std::deque<unsigned char> waiting;
    unsigned sending = 0, received = 0;
    double sent_at = -1e18, received_at = 0;
    int bits_received = -1;
    bool has_answered = true;
    for (top.rx = 1;; cycle++) {
        bool is_sending = cycle < sent_at + length * bit;
        if (!is_sending && waiting.empty() && cycle % 64 == 0 && cycle > 100) {
            // The clock waits with the host, and goes on slowly in case the design is still working.
            pollfd sources[] = {{master, POLLIN, 0}, {0, POLLIN, 0}};
            poll(sources, 2, quiet > 100000 + 40 * bit && cycle % 65536 == 0);
            unsigned char buffer[4096];
            for (long at = 0, count = read(master, buffer, sizeof buffer); at < count; at++)
                if (survives(buffer[at])) waiting.push_back(buffer[at]);
            if (sources[1].revents) {
                if (read(0, buffer, sizeof buffer) <= 0) return 0;
                printf("%ld %ld %ld\n", busy, bytes, faults), fflush(stdout);
            }
        }
        if (!is_sending && !waiting.empty()) {
            sending = framed(waiting.front()), waiting.pop_front();
            sent_at = cycle < sent_at + length * bit + 1 ? sent_at + length * bit : cycle;
            is_sending = true, has_answered = false;
        }
        top.rx = !is_sending || sending >> int((cycle - sent_at) / bit) & 1;
        top.clk = 0, top.eval(), top.clk = 1, top.eval();
        if (bits_received < 0 && !top.tx) bits_received = 0, received = 0, received_at = cycle;
        if (bits_received >= 0 && cycle >= received_at + (bits_received + 0.5) * bit) received |= top.tx << bits_received++;
        if (bits_received == length) {
            unsigned char byte = received >> 1;
            has_answered = byte == 0xc0, bits_received = -1;
            if (received == framed(byte) && survives(byte) && write(master, &byte, 1) < 0) return 1;
        }
        busy += !has_answered;
        quiet = is_sending || bits_received >= 0 ? 0 : quiet + 1;
    }
}
