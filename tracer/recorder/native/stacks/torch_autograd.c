/* The waiting thread writes down its own stack as it enters the engine: no thread reads another's frames. */
#include "stacks/torch_autograd.h"

#include "stacks/python_stacks.h"
#include "stacks/torch_symbols.h"

#define ENGINE_THREAD_INIT "_ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb"
#define ENGINE_EXECUTE "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"

enum { MAX_WAITERS = 64 };

typedef struct {
    uint32_t thread; /* 0 in a vacant entry */
    Ref stack;
} Waiter;

typedef struct {
    void *begin, *end, *capacity;
} Vector;

PER_PROCESS Waiter waiters[MAX_WAITERS];
PER_PROCESS size_t waiters_used;
static __thread bool is_engine_thread __attribute__((tls_model("initial-exec")));

Ref autograd_waiting_stack(void) {
    Ref only = 0;
    for (size_t i = 0; is_engine_thread && i < smaller(LOAD(waiters_used), MAX_WAITERS); i++) {
        Ref stack = LOAD(waiters[i].stack);
        if (stack && only && stack != only) return 0;
        if (stack) only = stack;
    }
    return only;
}

/* An exception skips the end of our hook, so the thread may still have an entry. */
static Waiter *claim_entry(void) {
    size_t used = smaller(LOAD(waiters_used), MAX_WAITERS);
    for (size_t i = 0; i < used; i++)
        if (LOAD(waiters[i].thread) == thread_id()) return &waiters[i];
    for (size_t i = 0; i < MAX_WAITERS; i++) {
        uint32_t vacant = 0;
        if (!__atomic_compare_exchange_n(&waiters[i].thread, &vacant, thread_id(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            continue;
        if (i >= used) ADD(waiters_used, 1);
        return &waiters[i];
    }
    return NULL;
}

EXPORT void run_engine_thread(void *engine, int device, void *queue, bool counted) __asm__(ENGINE_THREAD_INIT);
void run_engine_thread(void *engine, int device, void *queue, bool counted) {
    is_engine_thread = true;
    TORCH_REAL(run_engine_thread, ENGINE_THREAD_INIT)(engine, device, queue, counted);
}

EXPORT Vector run_backward(void *, void *, void *, bool, bool, bool, void *) __asm__(ENGINE_EXECUTE);
Vector run_backward(void *engine, void *roots, void *inputs, bool keep, bool create, bool accumulate, void *outputs) {
    /* Checkpointing starts passes from inside one. The outermost is the user's. */
    Waiter *waiter = settings()->directory[0] && !is_engine_thread ? claim_entry() : NULL;
    if (waiter) STORE(waiter->stack, python_stack(0, NULL));
    Vector gradients = TORCH_REAL(run_backward, ENGINE_EXECUTE)(engine, roots, inputs, keep, create, accumulate, outputs);
    if (waiter) {
        STORE(waiter->stack, 0);
        STORE(waiter->thread, 0);
    }
    return gradients;
}
