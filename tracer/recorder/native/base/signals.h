/* For handlers that the program is not to know of. */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's own, which our hook does not see. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *previous);

/* It is delivered as the handler returns, so that a core dump shows the program's own registers. */
static inline void signal_pass_on(int number, siginfo_t *info, const struct sigaction *action) {
    __sigaction(number, action, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info)) raise(number);
}
