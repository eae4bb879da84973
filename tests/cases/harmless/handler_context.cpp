// A handler that interrupts a hot loop finds the program's own instruction and stack, and can unwind from there.
// build: gcc -O2 -fnon-call-exceptions -DLENGTH=4000
// build: gcc -O2 -fnon-call-exceptions -DLENGTH=2000000
// expect: accelerated
#include <atomic>
#include <csignal>
#include <cstdio>
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>
#include <vector>

extern "C" char __executable_start, etext;

namespace {
std::vector<float> levels(LENGTH), inputs(LENGTH, 3);
std::atomic<int> signals, strangers;
volatile int rounds, length = LENGTH;
float *const first_level = levels.data(), *const first_input = inputs.data();
char *frame_of_main;

void smooth(float *to, const float *from, int n) {
    for (int i = 0; i < n; i++) to[i] = to[i] * .25f + from[i];
}
void (*volatile step)(float *, const float *, int) = smooth;

bool is_ours(void *code) { return code >= &__executable_start && code < &etext; }

void inspect(int, siginfo_t *, void *context) {
    const greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    void *trace[8];
    bool unwinds = backtrace(trace, 8) > 3 && trace[2] == reinterpret_cast<void *>(registers[REG_RIP]);
    bool is_near = static_cast<size_t>(frame_of_main - reinterpret_cast<char *>(registers[REG_RSP]) + 4096) < 8192;
    if (signals < 400) strangers += !(unwinds && is_ours(trace[2]) && is_near);
    if (++signals == 400) setitimer(ITIMER_REAL, new itimerval{}, nullptr);
}

struct Farewell {
    ~Farewell() { std::puts("unwound"); }
};

// It inlines nothing that is `noexcept`, where a cancellation would end the process.
[[noreturn]] void spin() {
    for (;; rounds++) step(first_level, first_input, length);
}
void (*volatile spinning)() = spin;

void *victim(void *) {
    Farewell farewell;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
    spinning();
    return nullptr;
}
}

int main() {
    void *trace[1];
    backtrace(trace, 1);
    frame_of_main = static_cast<char *>(__builtin_frame_address(0));
    struct sigaction action = {};
    action.sa_sigaction = inspect;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGALRM, &action, nullptr);
    for (long done = 0; done < 100000000; done += LENGTH) step(levels.data(), inputs.data(), length);
    const itimerval often = {{0, 500}, {0, 5000}};
    setitimer(ITIMER_REAL, &often, nullptr);
    while (signals < 400) step(levels.data(), inputs.data(), length);
    std::printf("%d strangers, %a\n", strangers.load(), levels[LENGTH - 1]);

    std::signal(SIGUSR1, [](int) { pthread_exit(nullptr); });
    for (int way = 0; way < 6; way++) {
        pthread_t thread;
        rounds = 0;
        pthread_create(&thread, nullptr, victim, nullptr);
        while (rounds < 10) usleep(1000);
        way % 2 ? pthread_kill(thread, SIGUSR1) : pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
}
