/* Preloaded into a cuda-gdb that attaches, to keep it from seeing the signals that come to the program.
 *
 * In the middle of an attach it lets the process run. If a signal comes then, it stops every thread and asks the
 * driver, which needs those threads to answer: a deadlock. `handle` is no help, as the attach overrides it. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define EXPORT __attribute__((visibility("default")))

enum { PID_LIMIT = 1 << 22, FIRST_REAL_TIME_SIGNAL = 32 };

/* Resuming such a thread freely would lose the stop that the debugger has asked for. */
static bool is_stepping[PID_LIMIT];

/* Not faults or job control, nor SIGINT and SIGURG, with which the debugger stops the process itself. */
static bool is_programs_own(int number) {
    switch (number) {
    case SIGHUP: case SIGQUIT: case SIGTERM: case SIGUSR1: case SIGUSR2: case SIGCONT: case SIGCHLD: case SIGPIPE:
    case SIGALRM: case SIGVTALRM: case SIGPROF: case SIGWINCH: case SIGIO: case SIGXCPU:
        return true;
    default:
        return number >= FIRST_REAL_TIME_SIGNAL && number < NSIG;
    }
}

EXPORT long ptrace(enum __ptrace_request request, ...) {
    static long (*real)(enum __ptrace_request, ...);
    if (!real) real = dlsym(RTLD_NEXT, "ptrace");
    va_list arguments;
    va_start(arguments, request);
    pid_t thread = va_arg(arguments, pid_t);
    void *address = va_arg(arguments, void *), *data = va_arg(arguments, void *);
    va_end(arguments);
    if (request == PTRACE_CONT || request == PTRACE_SINGLESTEP || request == PTRACE_SYSCALL)
        is_stepping[(unsigned)thread % PID_LIMIT] = request != PTRACE_CONT;
    return real(request, thread, address, data);
}

static bool has_passed_on(pid_t thread, int status) {
    return WIFSTOPPED(status) && is_programs_own(WSTOPSIG(status)) && !is_stepping[thread % PID_LIMIT] &&
           !ptrace(PTRACE_CONT, thread, NULL, (void *)(uintptr_t)WSTOPSIG(status));
}

EXPORT pid_t waitpid(pid_t wanted, int *status, int options) {
    pid_t thread;
    do thread = wait4(wanted, status, options, NULL);
    while (thread > 0 && status && has_passed_on(thread, *status));
    return thread;
}
