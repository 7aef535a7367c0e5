/* One call of a wrapped driver function, from the hook's entry to its return. */
#pragma once

#include "calls/call_state.h"

/* False when the call is not the program's own, and goes straight to the driver. */
bool call_enter(Call *call, Api api, void *const *frame);

/* Record the result. After a fatal one, this waits until the controller lets the thread go. */
CUresult call_leave(Call *call, CUresult result);

/* Name the call's stream, and so the graph that it is being captured into. */
void call_on_stream(Call *call, CUstream stream);

void call_take_stacks(Call *call);
void call_describe(const Call *call, Event *draft, EventType type, CUresult result);

/* Fill in the head of a draft and log it. It is pending until the call returns. */
void call_log(Call *call, EventType type, Event *draft, size_t size);

/* Log a call that has ordered work. One that is being captured orders nothing yet. */
void call_log_ordering(Call *call, OrderingKind kind, uint64_t marker);
/* The call orders work in a way that the ledger does not follow. */
void call_orders_unfollowed(const Call *call);
static inline void call_log_plain(Call *call) { call_log(call, EVENT_CALL, &(Event){0}, sizeof(Event)); }

/* HOOK(symbol, (parameters), (arguments)) { body } defines a hook. The body sees `call`, and `real`, the
 * driver's function. STREAM_HOOK defines the per-thread twin too, and TWIN adds a hook that shares a body. */
#define SPREAD(...) __VA_ARGS__
#define BODY(symbol, parameters) \
    static inline CUresult on_##symbol(Call *call __attribute__((unused)), __typeof__(&symbol) real, SPREAD parameters)
#define TWIN(symbol, body, parameters, arguments)                                                      \
    CUresult symbol parameters {                                                                       \
        Call call;                                                                                     \
        if (!call_enter(&call, API_##symbol, __builtin_frame_address(0))) return REAL(symbol) arguments; \
        return call_leave(&call, on_##body(&call, REAL(symbol), SPREAD arguments));                    \
    }
#define HOOK(symbol, parameters, arguments) \
    BODY(symbol, parameters);               \
    TWIN(symbol, symbol, parameters, arguments) BODY(symbol, parameters)
#define STREAM_HOOK(symbol, suffix, parameters, arguments) \
    BODY(symbol, parameters);                              \
    TWIN(symbol##suffix, symbol, parameters, arguments) HOOK(symbol, parameters, arguments)
