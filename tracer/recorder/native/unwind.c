/* glibc's backtrace() interprets each frame's unwind table on every call, at about the cost of a kernel
 * launch. Here that is done once for each return address, and a walk is a few loads a frame. */
#include "unwind.h"

#include <errno.h>
#include <execinfo.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cfi.h"
#include "loader.h"
#include "modules.h"
#include "table.h"

enum { MAX_INNER_FRAMES = 16 };

/* The frames from the one that holds `first`, by the C library's unwinder. */
static size_t unwind_slowly(uintptr_t first, uintptr_t *addresses, size_t capacity) {
    void *all[capacity + MAX_INNER_FRAMES];
    size_t total = (size_t)backtrace(all, (int)COUNT(all)), start = 0, count = 1;
    while (start < total && (uintptr_t)all[start] != first) start++;
    addresses[0] = first;
    for (; count < capacity && start + count < total; count++) addresses[count] = (uintptr_t)all[start + count];
    return count;
}

#ifdef __x86_64__

enum { CACHE_SIZE = 1 << 15, MAX_FRAME_BYTES = 1 << 28 };

typedef struct {
    uintptr_t pc, sp, bp;
} Registers;

/* Shared with no lock: `check` is the key mixed with the step, so a torn entry is only a miss. */
static struct {
    uint64_t check, step;
} cache[CACHE_SIZE];

static Step step_at(uintptr_t pc, uint64_t generation) {
    size_t index = (pc ^ pc >> 15) % CACHE_SIZE;
    uint64_t key = pc ^ generation << 47, packed = LOAD(cache[index].step);
    Step step;
    if (packed && LOAD(cache[index].check) == hash_with(0, packed) + key) {
        memcpy(&step, &packed, sizeof step);
        return step;
    }
    step = cfi_step_at(pc);
    memcpy(&packed, &step, sizeof step);
    STORE(cache[index].step, packed);
    STORE(cache[index].check, hash_with(0, packed) + key);
    return step;
}

/* The kernel reads the new mask before it rejects the operation, and so tells us whether it could. */
static bool readable(uintptr_t address) {
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) < 0 && errno != EFAULT;
}

/* Returns false at a frame that needs the full unwinder. A crashed stack is `suspect`. */
static __attribute__((no_sanitize("address", "thread"))) bool walk(Registers at, bool suspect, uintptr_t *addresses,
                                                                   size_t capacity, size_t *count) {
    uint64_t generation = loader_generation();
    while (at.pc && *count < capacity) {
        addresses[(*count)++] = at.pc;
        Step step = step_at(at.pc - 1, generation);
        if (step.kind < STEP_FROM_SP) return step.kind == STEP_OUTERMOST;
        uintptr_t caller = (step.kind == STEP_FROM_SP ? at.sp : at.bp) + (uintptr_t)step.offset;
        uintptr_t saved_bp = caller + (uintptr_t)step.saved_bp;
        if (caller - at.sp - 1 > MAX_FRAME_BYTES || caller % 8) break;
        if (suspect && !(readable(caller - 8) && readable(saved_bp))) break;
        at = (Registers){((uintptr_t *)caller)[-1], caller, step.saved_bp ? *(uintptr_t *)saved_bp : at.bp};
    }
    return true;
}

size_t unwind_from_hook(void *const *frame, uintptr_t *addresses, size_t capacity) {
    Registers caller = {.pc = (uintptr_t)frame[1], .sp = (uintptr_t)(frame + 2), .bp = (uintptr_t)frame[0]};
    size_t count = 0;
    return walk(caller, false, addresses, capacity, &count) ? count : unwind_slowly(caller.pc, addresses, capacity);
}

size_t unwind_from_signal(const ucontext_t *context, uintptr_t *addresses, size_t capacity) {
    const greg_t *saved = context->uc_mcontext.gregs;
    Registers at = {(uintptr_t)saved[REG_RIP] + 1, (uintptr_t)saved[REG_RSP], (uintptr_t)saved[REG_RBP]};
    size_t count = 0;
    if (!module_at(at.pc - 1, &(Module){0}) && readable(at.sp)) { /* a call through a bad pointer */
        addresses[count++] = at.pc;
        at = (Registers){*(uintptr_t *)at.sp, at.sp + 8, at.bp};
    }
    walk(at, true, addresses, capacity, &count);
    return count;
}

#elif defined __aarch64__

size_t unwind_from_hook(void *const *frame, uintptr_t *addresses, size_t capacity) {
    return unwind_slowly((uintptr_t)frame[1], addresses, capacity);
}

size_t unwind_from_signal(const ucontext_t *context, uintptr_t *addresses, size_t capacity) {
    size_t count = unwind_slowly(context->uc_mcontext.pc, addresses, capacity);
    addresses[0]++;
    return count;
}

#else
#error "CUDA on Linux runs on x86-64 and AArch64"
#endif
