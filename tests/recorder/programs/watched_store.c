/* Saves itself at each store that a hardware watchpoint sees. It is linked with the recorder's own sources. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "snapshots/frames.h"
#include "snapshots/python_locals.h"

void python_locals_read(PythonLocals *locals, const Thread *thread) { (void)locals, (void)thread; }

static int cells[64], copied[64];
PER_PROCESS uint32_t stores;

static void on_trap(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    frames_save(++stores, context);
}

static __attribute__((noipa)) void fill(volatile int *into, int count, float scale) {
    for (int i = 0; i < count; i++) {
        into[i] = (int)(i * scale); /* the store */
        into[63] = 0;
    }
}

static __attribute__((noipa)) size_t copy(size_t bytes) {
    memcpy(cells, copied, bytes); /* the copy */
    return bytes;
}

int main(void) {
    struct perf_event_attr watch = {.type = PERF_TYPE_BREAKPOINT, .size = sizeof watch, .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = (uintptr_t)&cells[5], .bp_len = 4, .sample_period = 1,
                                    .exclude_kernel = 1, .exclude_hv = 1, .sigtrap = 1, .remove_on_exec = 1};
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    if (syscall(SYS_perf_event_open, &watch, 0, -1, -1, 0) < 0) return 77;
    fill(cells, 20, 1.5f);
    return copy(200) != 200;
}
