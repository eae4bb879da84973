/* Does something awkward between the short calls of a loop, and so amid a helper's observation of it. The argument says
   what. A mode that ends the process does so at the first observation, or after the last call, and prints the same.
   Standard error gets a dot for each call that has ended amid an observation. */
#include "../cases/checked/churn.h"
#include <dlfcn.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>

typedef unsigned long Word;
enum { CALLS = 400, COUNT = 1200, BYTES = 256 << 10 };
static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

static Word *table, results[COUNT];
static volatile Word divisor = 3;
static Word (*volatile step)(Word);
static volatile int handled, zero;
static sigjmp_buf landing;
static const char *mode;

#ifdef LIBRARY
Word library_step(Word x) { return churn(x); }
#else
OPAQUE static Word own_step(Word x) { return churn(x); }

OPAQUE static void walk(int count, Word salt) {
    FOR(i, count) results[i] += step(i + salt + table[i * 26]) / divisor;
}

static int is(const char *name) { return !strcmp(mode, name); }
static void require(int holds, const char *what) { if (!holds) printf("failed: %s\n", what), exit(3); }
static void count_signal(int signal) { handled++; }
static void jump_back(int signal) { handled++, siglongjmp(landing, 1); }
static Word *map(int file) { return mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | (file < 0) * MAP_ANONYMOUS, file, 0); }

static void fault(int signal) {
    if (signal == SIGSEGV) *(volatile int *)(long)zero = 1;
    if (signal == SIGBUS) *(volatile Word *)map(memfd_create("empty", 0)) = 1;
    if (signal == SIGFPE) zero = divisor / zero;
    if (signal == SIGILL) __builtin_trap();
}

/* Long enough for a helper to meet what has just been done. */
static void linger(void) { FOR(i, 300) zero = own_step(i) == 1; }

static void require_action(int signal, void (*handler)(int), int flags) {
    struct sigaction action;
    sigaction(signal, 0, &action);
    int shown = action.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER | SA_RESTART);
    require(action.sa_handler == handler && (shown == flags || handler == SIG_DFL && flags), "the action is the program's");
}

static void set_action(int signal, void (*handler)(int), int flags) {
    sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
}

static void change_memory(int call) {
    static int file = -1;
    static void *library;
    if (is("munmap")) munmap(table, BYTES), linger(), table = map(-1);
    if (is("remap")) {
        munmap(table, BYTES), linger();
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        require(mmap(table, BYTES, PROT_READ | PROT_WRITE, flags, -1, 0) == table, "the addresses are still free");
    }
    if (is("mprotect")) mprotect(table, BYTES, PROT_NONE), linger(), mprotect(table, BYTES, PROT_READ | PROT_WRITE);
    if (is("realloc")) table = realloc(call ? table : calloc(1, BYTES), BYTES << call % 5), linger();
    if (is("divisor")) divisor = 0, linger(), divisor = 3;
    if (is("pointer")) {
        static const unsigned char undefined[] = {0x0f, 0x0b};
        step = call % 2 ? 0 : (Word (*)(Word))undefined, linger(), step = own_step;
    }
    if (is("truncate")) {
        if (!call) table = map(file = memfd_create("table", 0));
        require(!ftruncate(file, 0), "truncate"), linger(), require(!ftruncate(file, BYTES), "extend");
    }
    if (is("dlclose")) {
        if (library) dlclose(library), linger();
        require(!!(library = dlopen("./looked_at.so", RTLD_NOW)), "dlopen");
        step = dlsym(library, "library_step");
    }
}

static void use_signals(int call) {
    int signal = signals[call % 4];
    sigset_t set, pending;
    sigemptyset(&set), sigaddset(&set, signal);
    if (is("query")) require_action(signal, SIG_DFL, 0);
    if (is("install") || is("one-shot")) {
        int flags = is("install") ? SA_RESTART : SA_RESETHAND;
        set_action(signal, count_signal, flags), require_action(signal, count_signal, flags), raise(signal);
        if (is("install")) set_action(signal, SIG_DFL, 0);
        require_action(signal, SIG_DFL, flags & SA_RESETHAND);
    }
    if (is("restore")) {
        void (*before)(int) = sysv_signal(signal, count_signal);
        require(before == SIG_DFL && ssignal(signal, before) == count_signal, "the old handler is the program's");
        table = mremap(table, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, map(-1)), linger();
    }
    if (is("ignore")) set_action(signal, SIG_IGN, 0), kill(getpid(), signal), set_action(signal, SIG_DFL, 0);
    if ((is("recover") || is("sent")) && signal != SIGILL) {
        if (call < 4) set_action(signal, is("sent") ? count_signal : jump_back, 0);
        int before = handled;
        if (is("sent")) kill(getpid(), signal);
        else if (!sigsetjmp(landing, 1)) fault(signal);
        require(handled == before + 1, "the handler has run");
    }
    if (is("sigwait") || is("pending") || is("sender")) {
        pid_t own = getpid(), sender = own;
        siginfo_t info;
        sigprocmask(SIG_BLOCK, &set, 0);
        if (!is("sender")) kill(own, signal);
        else if ((sender = vfork())) waitpid(sender, 0, 0);
        else kill(own, signal), _exit(0);
        if (is("pending")) FOR(k, 200) require(!sigpending(&pending) && sigismember(&pending, signal), "the signal is pending");
        linger();
        require(sigtimedwait(&set, &info, &(struct timespec){2}) == signal, "the signal comes");
        require(info.si_code == SI_USER && info.si_pid == sender, "the signal names its sender");
        sigprocmask(SIG_UNBLOCK, &set, 0);
    }
}

static void *idle(void *unused) { return linger(), unused; }

static void start_others(int call) {
    int status, signal = signals[call % 4];
    pid_t child;
    pthread_t thread;
    if (is("fork") || is("raw-fork")) {
        if (!(child = is("fork") ? fork() : syscall(SYS_fork))) require_action(signal, SIG_DFL, 0), fault(signal), _exit(0);
        require(waitpid(child, &status, 0) == child && WTERMSIG(status) == signal, "the child dies of its fault");
    }
    if (is("vfork")) {
        if (!(child = vfork())) set_action(signal, SIG_IGN, 0), _exit(5);
        require(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5, "the child exits");
        require_action(signal, SIG_DFL, 0);
    }
    if (is("system") && call % 8 == 0) require(WEXITSTATUS(system("exit 7")) == 7, "the shell exits");
    if (is("thread")) pthread_create(&thread, 0, idle, 0), pthread_join(thread, 0);
    if (is("descriptors")) FOR(k, 100) require(dup(0) == 3 && !close(3), "the lowest descriptor is free");
}

/* Only the kernel's own answer shows that a default action is wrapped. No mode leaves a handler for this signal. */
static int is_looked_at(void) {
    Word action[4];
    register long size asm("r10") = 8;
    long number = SYS_rt_sigaction;
    asm volatile("syscall" : "+a"(number) : "D"(SIGILL), "S"(0), "d"(action), "r"(size) : "rcx", "r11", "memory");
    return action[0] != (Word)SIG_DFL;
}

static int ends(void) { return !strncmp(mode, "end-", 4); }

static void end(void) {
    sigset_t all;
    sigfillset(&all);
    if (is("end-segv")) fault(SIGSEGV);
    if (is("end-bus")) fault(SIGBUS);
    if (is("end-fpe")) fault(SIGFPE);
    if (is("end-ill")) fault(SIGILL);
    if (is("end-in-loop")) munmap(table + BYTES / 16, BYTES / 2), walk(COUNT, 0);
    if (is("end-blocked")) sigprocmask(SIG_BLOCK, &all, 0), fault(SIGSEGV);
    if (is("end-overflow")) for (;;) *(volatile char *)__builtin_alloca(4000 + zero) = 1;
    if (is("end-kill")) kill(getpid(), SIGBUS), _exit(4);
    if (is("end-raise")) raise(SIGFPE), _exit(4);
    // The last digits leave out the signals that the C library takes for itself when a thread starts.
    if (is("end-exec")) execlp("grep", "grep", "-Po", "^Sig(Blk|Ign):.*\\K.{7}$", "/proc/self/status", (char *)0);
    if (is("end-thread")) pthread_exit(0);
    munmap(table, BYTES), exit(6);
}

int main(int argc, char **argv) {
    mode = argv[1], table = map(-1), step = own_step;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    closefrom(3);
    puts(mode), fflush(stdout);
    FOR(call, CALLS) {
        change_memory(call), use_signals(call), start_others(call);
        table[call] = call;
        walk(COUNT + zero, call);
        if (is_looked_at() && fputc('.', stderr) && ends()) break;
    }
    if (ends()) end();
    printf("%d\n", handled);
    print_checksum(results, sizeof results);
}
#endif
