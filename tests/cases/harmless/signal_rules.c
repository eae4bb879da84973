// Handlers get the stack, the mask and the flags that the kernel would give them.
// build: gcc -O2 -D_FORTIFY_SOURCE=2
// expect: accelerated
#include "../work.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/syscall.h>

#define AUTODISARM (1u << 31)

enum { ROOM = 1 << 16 };
static char *alternate;
static sigjmp_buf rescue;

static unsigned long word(const sigset_t *set) { return *(const unsigned long *)set; }

static void describe(int signal, siginfo_t *info, void *context) {
    char here;
    stack_t stack, saved = ((ucontext_t *)context)->uc_stack;
    sigset_t mask;
    sigaltstack(NULL, &stack);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("%d: code %d, on it %d, flags %x, saved %zu, mask %lx over %lx, rounding %d\n", signal, info->si_code,
           &here > alternate && &here < alternate + ROOM, stack.ss_flags, saved.ss_size, word(&mask),
           word(&((ucontext_t *)context)->uc_sigmask), fegetround());
}

static void handle(int signal, int flags, int also_blocked) {
    struct sigaction action = {.sa_sigaction = describe, .sa_flags = SA_SIGINFO | flags};
    if (also_blocked) sigaddset(&action.sa_mask, also_blocked);
    sigaction(signal, &action, NULL);
}

static void show(int signal) {
    struct sigaction action;
    sigaction(signal, NULL, &action);
    printf("%d: ours %d, flags %x, mask %lx\n", signal, action.sa_sigaction == describe, action.sa_flags, word(&action.sa_mask));
}

static void escape(int signal) { siglongjmp(rescue, signal); }

OPAQUE static int descend(volatile char *above) {
    volatile char own[512] = {*above};
    return descend(own) + own[1];
}

static void *overflow(void *stack) {
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = ROOM}, NULL);
    int signal = sigsetjmp(rescue, 1);
    if (!signal) descend("");
    printf("overflow: %d\n", signal);
    return NULL;
}

int main(void) {
    char high[ROOM];
    sigset_t set, pending, only_hangups = {0};
    pthread_t thread;
    work();
    fesetround(FE_UPWARD);
    alternate = malloc(ROOM);
    handle(SIGUSR1, SA_ONSTACK, SIGINT), handle(SIGUSR2, SA_NODEFER | SA_RESETHAND, SIGQUIT), handle(SIGURG, SA_RESTART, SIGHUP);
    raise(SIGUSR1);
    printf("%d\n", sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = 100}, NULL) ? errno : 0);
    syscall(SYS_sigaltstack, &(stack_t){.ss_sp = alternate, .ss_size = ROOM}, NULL);
    show(SIGUSR1), show(SIGUSR2), raise(SIGUSR1), raise(SIGUSR2), show(SIGUSR2);
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = ROOM, .ss_flags = AUTODISARM}, NULL);
    raise(SIGUSR1), raise(SIGUSR1);
    fesetround(FE_TONEAREST);

    sigemptyset(&set), sigaddset(&set, SIGURG), sigaddset(&set, SIGUSR1), sigaddset(&only_hangups, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGURG), raise(SIGUSR1);
    work();
    sigpending(&pending);
    printf("pending %lx\n", word(&pending));
    sigsuspend(&only_hangups);
    kill(getpid(), SIGURG);
    printf("%d\n", ppoll(NULL, 0, NULL, &only_hangups));
    kill(getpid(), SIGURG);
    printf("%d\n", sigwaitinfo(&set, NULL));

    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = escape, .sa_flags = SA_ONSTACK}, NULL);
    pthread_create(&thread, NULL, overflow, high), pthread_join(thread, NULL);
}
