/* glibc's backtrace() interprets each frame's unwind table on every call, at about the cost of a kernel
 * launch. Here that is done once for each return address, and a walk is a few loads a frame. */
#include "stacks/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/loader.h"
#include "base/modules.h"
#include "base/table.h"
#include "stacks/cfi.h"

enum { MAX_INNER_FRAMES = 16 };

/* The frames from the one that holds `first`, by the C library's unwinder. */
static void unwind_slowly(uintptr_t first, Walked *walked) {
    void *all[MAX_NATIVE_FRAMES + MAX_INNER_FRAMES];
    size_t total = (size_t)backtrace(all, (int)COUNT(all)), start = 0, count = 1;
    while (start < total && (uintptr_t)all[start] != first) start++;
    walked->addresses[0] = first;
    for (; count < MAX_NATIVE_FRAMES && start + count < total; count++) walked->addresses[count] = (uintptr_t)all[start + count];
    walked->count = count;
    walked->has_places = false;
}

#ifdef __x86_64__

enum { SETS = 1 << 12, WAYS = 4, MAX_FUNCTION_BYTES = 1 << 20, MAX_FRAME_BYTES = 1 << 28 };

typedef struct {
    uintptr_t pc, sp, bp;
} Registers;

/* Shared with no lock: `check` is the key mixed with the step, so a torn entry is only a miss. A set of
 * entries is one cache line. */
static _Alignas(64) struct Entry {
    uint64_t check, step;
} cache[SETS][WAYS];

static uintptr_t interpreter; /* CPython's evaluation loop */

/* Now, because a signal handler cannot ask the loader. */
__attribute__((constructor)) static void find_interpreter(void) {
    if (settings()->directory[0] && !(interpreter = (uintptr_t)real_dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault"))) dlerror();
}

static Step learn_step(uintptr_t pc) {
    Step step = cfi_step_at(pc);
    step.in_interpreter = interpreter && pc - interpreter < MAX_FUNCTION_BYTES && cfi_function_at(pc) == interpreter;
    return step;
}

static Step step_at(uintptr_t pc, uint64_t generation) {
    static unsigned evictions;
    struct Entry *set = cache[(pc ^ pc >> 12) % SETS];
    uint64_t key = pc ^ generation << 47, packed = 0;
    Step step;
    size_t way = 0;
    for (; way < WAYS && (packed = LOAD(set[way].step)); way++)
        if (LOAD(set[way].check) == hash_with(0, packed) + key) return memcpy(&step, &packed, sizeof step), step;
    if (way == WAYS) way = ADD(evictions, 1) % WAYS;
    step = learn_step(pc);
    memcpy(&packed, &step, sizeof step);
    STORE(set[way].step, packed);
    STORE(set[way].check, hash_with(0, packed) + key);
    return step;
}

/* The kernel reads the new mask before it rejects the operation, and so tells us whether it could. */
static bool readable(uintptr_t address) {
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) < 0 && errno != EFAULT;
}

/* A crashed stack is suspect: any of its pointers may be bad. */
typedef enum { WHOLE, UP_TO_PYTHON, SUSPECT } Walk;

/* Returns false at a frame that needs the full unwinder. */
static __attribute__((no_sanitize("address", "thread"))) bool walk(Registers at, Walk kind, Walked *walked) {
    uint64_t generation = loader_generation();
    while (at.pc && walked->count < MAX_NATIVE_FRAMES) {
        walked->places[walked->count] = at.sp - 8;
        walked->addresses[walked->count++] = at.pc;
        Step step = step_at(at.pc - 1, generation);
        if (step.in_interpreter && kind == UP_TO_PYTHON) break;
        if (step.kind < STEP_FROM_SP) return step.kind == STEP_OUTERMOST;
        uintptr_t caller = (step.kind == STEP_FROM_SP ? at.sp : at.bp) + (uintptr_t)step.offset;
        uintptr_t saved_bp = step.saved_bp ? caller + (uintptr_t)step.saved_bp : 0;
        if (step.kind == STEP_REALIGNED) {
            if (kind == SUSPECT && !readable(caller)) break;
            caller = *(uintptr_t *)caller;
            saved_bp = at.bp;
        }
        if (caller - at.sp - 1 > MAX_FRAME_BYTES || caller % 8) break;
        if (kind == SUSPECT && !(readable(caller - 8) && (!saved_bp || readable(saved_bp)))) break;
        at = (Registers){((uintptr_t *)caller)[-1], caller, saved_bp ? *(uintptr_t *)saved_bp : at.bp};
    }
    return true;
}

void unwind_from_hook(void *const *frame, bool up_to_python, Walked *walked) {
    Registers caller = {.pc = (uintptr_t)frame[1], .sp = (uintptr_t)(frame + 2), .bp = (uintptr_t)frame[0]};
    walked->count = 0;
    walked->has_places = walk(caller, up_to_python ? UP_TO_PYTHON : WHOLE, walked);
    if (!walked->has_places) unwind_slowly(caller.pc, walked);
}

void unwind_from_signal(const ucontext_t *context, Walked *walked) {
    const greg_t *saved = context->uc_mcontext.gregs;
    Registers at = {(uintptr_t)saved[REG_RIP] + 1, (uintptr_t)saved[REG_RSP], (uintptr_t)saved[REG_RBP]};
    *walked = (Walked){0};
    if (!module_at(at.pc - 1, &(Module){0}) && readable(at.sp)) { /* a call through a bad pointer */
        walked->addresses[walked->count++] = at.pc;
        at = (Registers){*(uintptr_t *)at.sp, at.sp + 8, at.bp};
    }
    walk(at, SUSPECT, walked);
}

#elif defined __aarch64__

void unwind_from_hook(void *const *frame, bool up_to_python, Walked *walked) {
    (void)up_to_python;
    unwind_slowly((uintptr_t)frame[1], walked);
}

void unwind_from_signal(const ucontext_t *context, Walked *walked) {
    unwind_slowly(context->uc_mcontext.pc, walked);
    walked->addresses[0]++;
}

#else
#error "CUDA on Linux runs on x86-64 and AArch64"
#endif
