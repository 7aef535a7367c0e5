/* Preloaded into a cuda-gdb that attaches, to keep it from seeing the signals that come to the program.
 *
 * In the middle of an attach it lets the process run. If a signal comes then, it stops every thread and asks the
 * driver, which needs those threads to answer: a deadlock. `handle` is no help, as the attach overrides it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/process.h"

#define BIT(number) (UINT64_C(1) << ((number) - 1))

enum { PID_LIMIT = 1 << 22, FIRST_REAL_TIME_SIGNAL = 32 };

/* Not faults or job control, nor SIGINT and SIGURG, with which the debugger stops the process itself. */
static const uint64_t PROGRAMS_SIGNALS = BIT(SIGHUP) | BIT(SIGQUIT) | BIT(SIGTERM) | BIT(SIGUSR1) | BIT(SIGUSR2) |
                                         BIT(SIGCONT) | BIT(SIGCHLD) | BIT(SIGPIPE) | BIT(SIGALRM) | BIT(SIGVTALRM) |
                                         BIT(SIGPROF) | BIT(SIGWINCH) | BIT(SIGIO) | BIT(SIGXCPU) |
                                         ~(BIT(FIRST_REAL_TIME_SIGNAL) - 1);

/* A thread that is being stepped must not enter a handler, so there the signals wait. */
static uint64_t blocked_for_step[PID_LIMIT];

static long real_ptrace(enum __ptrace_request request, pid_t thread, uintptr_t address, void *data) {
    static long (*real)(enum __ptrace_request, ...);
    if (!real) real = dlsym(RTLD_NEXT, "ptrace");
    return real(request, thread, address, data);
}

/* Returns those that it has newly blocked. */
static uint64_t change_mask(pid_t thread, uint64_t block, uint64_t unblock) {
    uint64_t before, after;
    if (real_ptrace(PTRACE_GETSIGMASK, thread, sizeof before, &before)) return 0;
    after = (before | block) & ~unblock;
    return real_ptrace(PTRACE_SETSIGMASK, thread, sizeof after, &after) ? 0 : after & ~before;
}

EXPORT long ptrace(enum __ptrace_request request, ...) {
    va_list arguments;
    va_start(arguments, request);
    pid_t thread = va_arg(arguments, pid_t);
    uintptr_t address = va_arg(arguments, uintptr_t);
    void *data = va_arg(arguments, void *);
    va_end(arguments);
    if (request == PTRACE_SINGLESTEP) blocked_for_step[thread] |= change_mask(thread, PROGRAMS_SIGNALS, 0);
    return real_ptrace(request, thread, address, data);
}

static bool has_passed_on(pid_t thread, int status) {
    if (blocked_for_step[thread]) change_mask(thread, 0, blocked_for_step[thread]);
    blocked_for_step[thread] = 0;
    uintptr_t number = WIFSTOPPED(status) ? WSTOPSIG(status) : NSIG;
    return number < NSIG && PROGRAMS_SIGNALS & BIT(number) && !real_ptrace(PTRACE_CONT, thread, 0, (void *)number);
}

EXPORT pid_t waitpid(pid_t wanted, int *status, int options) {
    pid_t thread;
    do thread = wait4(wanted, status, options, NULL);
    while (thread > 0 && status && has_passed_on(thread, *status));
    return thread;
}
