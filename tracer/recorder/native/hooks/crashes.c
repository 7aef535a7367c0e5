/* Host crashes. Our handler stands in for SIG_DFL and for nothing else: the program is told that the
 * default is in place, its own handlers replace ours, and the process dies of the same signal. */
#include <signal.h>

#include "base/signals.h"
#include "calls/history.h"
#include "faults/driver_crashes.h"
#include "faults/notices.h"
#include "ledger/store.h"
#include "stacks/native_stacks.h"
#include "stacks/python_stacks.h"
#include "stacks/torch_autograd.h"
#include "stacks/unwind.h"

enum { SIGNAL_STACK_SIZE = 256 << 10 };

static bool watching;

static bool is_crash(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL || number == SIGABRT;
}

/* False when this thread crashed with the lock held. */
static bool store_is_usable(void) {
    for (int tries = 0; tries < 200; tries++, sleep_us(1000)) {
        if (!store_try_lock()) continue;
        store_unlock();
        return true;
    }
    return false;
}

static void record(int number, const siginfo_t *info, const ucontext_t *context) {
    Header *header = store_header();
    header->crash_has_address = info->si_code > 0 && info->si_code != SI_KERNEL;
    header->crash_address = (uintptr_t)info->si_addr;
    STORE(header->crash_signal, number);
    if (!store_is_usable()) return;
    Walked walked;
    unwind_from_signal(context, &walked);
    header->crash_stack = stack_of(walked.addresses, walked.count);
    header->crash_python = python_stack_after_crash(autograd_waiting_stack());
}

static void on_crash(int number, siginfo_t *info, void *context) {
    PER_PROCESS bool crashed;
    PER_PROCESS bool recorded;
    if (!EXCHANGE(crashed, true)) {
        record(number, info, context);
        history_finish_following();
        STORE(recorded, true);
    }
    for (int waits = 0; waits < 1000 && !LOAD(recorded); waits++) sleep_us(1000);
    notices_wait();
    signal_pass_on(number, info, &(struct sigaction){.sa_handler = SIG_DFL});
}

static void watch_if_default(int number) {
    struct sigaction action;
    if (!watching || !is_crash(number) || __sigaction(number, NULL, &action) || action.sa_handler != SIG_DFL) return;
    action = (struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    __sigaction(number, &action, NULL);
}

static void hide_ours(int number, struct sigaction *previous) {
    driver_crashes_stay_hidden(number, previous);
    if (previous && previous->sa_sigaction == on_crash) *previous = (struct sigaction){.sa_handler = SIG_DFL};
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    int result = __sigaction(number, action, previous);
    if (result) return result;
    if (action) watch_if_default(number);
    hide_ours(number, previous);
    return 0;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction previous = {.sa_handler = ssignal(number, handler)}; /* glibc's other name for this function */
    watch_if_default(number);
    hide_ours(number, &previous);
    return previous.sa_handler;
}

__attribute__((constructor)) static void watch_for_crashes(void) {
    if (!(watching = settings()->directory[0])) return;
    stack_t stack; /* without one of its own, the handler could not run after a stack overflow */
    if (!sigaltstack(NULL, &stack) && stack.ss_flags & SS_DISABLE && (stack.ss_sp = map_pages(SIGNAL_STACK_SIZE)))
        sigaltstack(&(stack_t){.ss_sp = stack.ss_sp, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    for (int number = 1; number <= SIGSEGV; number++) watch_if_default(number);
}
