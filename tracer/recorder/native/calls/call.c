#include "calls/call.h"

#include <signal.h>

#include "calls/graphs.h"
#include "calls/history.h"
#include "calls/watching.h"
#include "driver/gates.h"
#include "faults/notices.h"
#include "ledger/holds.h"
#include "ledger/orderings.h"
#include "ledger/store.h"

bool call_enter(Call *call, Api api, void *const *frame) {
    if (this_thread.in_hook || !settings()->directory[0] || gates_have_failed()) return false;
    this_thread.in_hook = true;
    *call = (Call){.api = api, .frame = frame};
    return true;
}

/* The errors that a kernel raises, after which its context is lost. */
static bool is_fatal(CUresult result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED) ||
           result == CUDA_ERROR_TENSOR_MEMORY_LEAK || result == CUDA_ERROR_CONTAINED;
}

static void finish_pending(Call *call, CUresult result) {
    if (!call->pending) return;
    STORE(call->pending->result, (int16_t)result);
    event_release(call->pending);
    call->pending = NULL;
}

static COLD void record_fatal(Call *call, CUresult result) {
    if (!REPLACE(store_header()->fatal_result, 0, result)) return;
    if (!call->pending && !call->fatal_is_logged) call_log_plain(call);
    event_hold(call->pending);
}

/* What such a call waited for is known to the other threads only from now on. */
static bool was_overtaken_while_waiting(const Event *event) {
    return event && event->number != LOAD(store_header()->events) && !event->graph &&
           (event->type == EVENT_CALL || event->type == EVENT_COPY || event->type == EVENT_FREE);
}

HOT CUresult call_leave(Call *call, CUresult result) {
    bool fatal = is_fatal(result);
    if (settings()->watches) watches_after(call);
    if (fatal) record_fatal(call, result);
    if (call->graph && result == CUDA_SUCCESS) graphs_name_captured(call);
    if (result == CUDA_SUCCESS && was_overtaken_while_waiting(call->pending))
        orderings_add(&(Event){.api = (uint16_t)call->api}, ORDERING_RETURNED, call->pending->number);
    finish_pending(call, result == CUDA_SUCCESS && call->is_inconclusive ? CUDA_ERROR_NOT_READY : result);
    if (fatal) notices_fatal();
    this_thread.in_hook = false;
    return result;
}

void call_on_stream(Call *call, CUstream stream) {
    call->stream = !stream && api_is_per_thread(call->api) ? CU_STREAM_PER_THREAD : stream;
    call->graph = graphs_capturing(call->stream);
}

void call_take_stacks(Call *call) {
    if (call->has_stacks) return;
    call->has_stacks = true;
    /* There are two tensor events to each launch, and under Python their native frames add little. */
    stacks_at(call->frame, call->api != API_TENSOR_ALLOCATE && call->api != API_TENSOR_FREE, &call->stacks);
}

/* Field by field: a copy of a structure that has just been filled in waits for those stores. */
void call_describe(const Call *call, Event *draft, EventType type, CUresult result) {
    draft->type = type;
    draft->api = (uint16_t)call->api;
    draft->result = (int16_t)result;
    draft->thread = thread_id();
    draft->stream = (uintptr_t)call->stream;
    draft->stack = call->stacks.native;
    draft->python = call->stacks.python;
    draft->owners = call->stacks.owners;
    draft->graph = graphs_id(call->graph);
    draft->node = graphs_node_id(call->node);
    draft->replaces = call->node && !call->has_set_node;
}

HOT void call_log_ordering(Call *call, OrderingKind kind, uint64_t marker) {
    if (call->graph) return;
    Event head = {0};
    call_take_stacks(call);
    call_describe(call, &head, EVENT_ORDERING, CUDA_SUCCESS);
    orderings_add(&head, kind, marker);
}

void call_orders_unfollowed(const Call *call) { REPLACE(store_header()->unfollowed_order, PENDING, call->api); }

HOT void call_log(Call *call, EventType type, Event *draft, size_t size) {
    finish_pending(call, CUDA_SUCCESS); /* a batch has one result, which its last event gets */
    call_take_stacks(call);
    call_describe(call, draft, type, PENDING);
    uint64_t launch = 0;
    store_lock();
    call->pending = history_add(draft, size);
    if (call->graph && type != EVENT_FREE) graphs_keep(call);
    else if (type == EVENT_LAUNCH || type == EVENT_GRAPH_LAUNCH) launch = store_header()->launches + 1;
    else if (type == EVENT_LIMIT) event_shelve(SHELF_RARE, call->pending);
    if (launch) STORE(store_header()->launches, launch);
    store_unlock();
    /* A thread of autograd's has only a borrowed Python stack, and no frames worth saving. */
    if (launch && (!call->stacks.python || this_thread.python_state)) gates_note_launch();
    if (settings()->watches) watches_before(call);
    if (launch && launch == settings()->trap_at) raise(SIGTRAP);
}
