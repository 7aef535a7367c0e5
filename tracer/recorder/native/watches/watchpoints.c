/* perf_event_open could set them too, but Debian, Ubuntu and Docker refuse it to ordinary users, who may
 * still trace their own processes. So a child attaches for a moment. The registers outlast its detaching. */
#include "watches/watchpoints.h"

#include <errno.h>

#ifdef __x86_64__

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_STACK = 64 << 10, CONTROL_REGISTER = 7, ON_WRITE = 1 };

typedef struct {
    pid_t thread;
    const uintptr_t *addresses;
    size_t size;
} Request;

static bool poke(pid_t thread, size_t index, uintptr_t value) {
    return !ptrace(PTRACE_POKEUSER, thread, offsetof(struct user, u_debugreg) + index * sizeof value, value);
}

static bool program(const Request *request) {
    static const uintptr_t length_codes[] = {[1] = 0, [2] = 1, [4] = 3, [8] = 2};
    uintptr_t control = 0;
    if (!poke(request->thread, CONTROL_REGISTER, 0)) return false;
    for (size_t i = 0; i < WATCHPOINTS && request->addresses[i]; i++) {
        size_t size = request->addresses[i] % request->size ? 1 : request->size; /* it must be aligned */
        if (!poke(request->thread, i, request->addresses[i])) return false;
        control |= 1UL << 2 * i | (ON_WRITE | length_codes[size] << 2) << (16 + 4 * i);
    }
    return poke(request->thread, CONTROL_REGISTER, control);
}

static __attribute__((no_sanitize("address", "thread"))) int attach_and_program(void *argument) {
    const Request *request = argument;
    int status;
    if (ptrace(PTRACE_SEIZE, request->thread, 0, 0) || ptrace(PTRACE_INTERRUPT, request->thread, 0, 0)) return EPERM;
    if (waitpid(request->thread, &status, __WALL) < 0) return ESRCH;
    bool is_set = program(request);
    ptrace(PTRACE_DETACH, request->thread, 0, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
    return is_set ? 0 : ENOTSUP;
}

int watchpoints_set(uint32_t thread, const uintptr_t *addresses, size_t size) {
    Request request = {(pid_t)thread, addresses, size};
    char *stack = map_pages(CHILD_STACK);
    if (!stack) return ENOMEM;
    int before = errno, status = 0;
    prctl(PR_SET_PTRACER, (unsigned long)getpid(), 0, 0, 0);
    /* With no signal at its end, the program's own waits and handlers never see this child. */
    pid_t child = clone(attach_and_program, stack + CHILD_STACK, CLONE_VM | CLONE_UNTRACED, &request);
    bool has_ended = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && WIFEXITED(status);
    munmap(stack, CHILD_STACK);
    errno = before;
    return has_ended ? WEXITSTATUS(status) : EPERM;
}

#else

/* An Arm watchpoint stops before its store, and needs a debugger to step over it. */
int watchpoints_set(uint32_t thread, const uintptr_t *addresses, size_t size) {
    (void)thread, (void)addresses, (void)size;
    return ENOTSUP;
}

#endif
