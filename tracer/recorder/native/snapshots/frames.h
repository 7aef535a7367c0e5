/* Snapshots of one thread, from which tracer later reads the variables of its frames.
 * None of this uses malloc, stdio or a lock, and a failure only leaves no snapshot. */
#pragma once

#include <ucontext.h>

#include "base/process.h"

enum { FRAMES_AT_FAULT = 0 };

/* Saves the calling thread under `key`, in place of an earlier snapshot with that key. `interrupted` is NULL,
 * or the context of a data watchpoint's signal, whose PC is just after the store. */
void frames_save(uint32_t key, const ucontext_t *interrupted);

/* The registers that a call preserves, which are enough to find every caller's. */
typedef struct {
    uintptr_t pc, sp, bp, bx, r12, r13, r14, r15;
} FrameMark;

/* The mark is good until the function that made it returns. */
static inline __attribute__((always_inline)) void frames_mark(FrameMark *mark) {
#ifdef __x86_64__
    __asm__ volatile("lea 0(%%rip), %%rax; mov %%rax, (%1); mov %%rsp, 8(%1); mov %%rbp, 16(%1); mov %%rbx, 24(%1);"
                     "mov %%r12, 32(%1); mov %%r13, 40(%1); mov %%r14, 48(%1); mov %%r15, 56(%1)"
                     : "=m"(*mark) : "r"(mark) : "rax");
#else
    *mark = (FrameMark){0};
#endif
}

/* Saves another thread, which is below its `mark`. Nothing is kept unless it is `still_there` afterwards. */
void frames_save_other(uint32_t key, const FrameMark *mark, const Thread *thread, const bool *still_there);
