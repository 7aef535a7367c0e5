#include "calls/buffers.h"

#include "calls/history.h"
#include "ledger/holds.h"
#include "ledger/store.h"

uint64_t buffers_allocated(Call *call, Allocation *draft, CUresult result, const void *owner) {
    call_take_stacks(call);
    call_describe(call, &draft->event, EVENT_ALLOCATION, result);
    store_lock();
    Event *event = history_add(&draft->event, sizeof *draft);
    uint64_t number = store_header()->events;
    if (event && result == CUDA_SUCCESS) buffers_add((Allocation *)event, owner);
    if (result != CUDA_SUCCESS) event_shelve(SHELF_RARE, event);
    store_unlock();
    call->fatal_is_logged = true;
    return number;
}

Buffer *buffers_freeing(Call *call, uint64_t address) {
    call_log(call, EVENT_FREE, &(Free){.address = address}.event, sizeof(Free));
    store_lock();
    Buffer *buffer = buffer_starting_at(address);
    if (buffer) buffer_withdraw(buffer);
    store_unlock();
    return call->freeing = buffer;
}

CUresult buffers_freed(Call *call, Buffer *buffer, CUresult result) {
    if (!buffer) return result;
    store_lock();
    if (result == CUDA_SUCCESS) buffer_retire(buffer, call->pending);
    else buffer_put_back(buffer);
    store_unlock();
    return result;
}

static void free_now(Call *call, Buffer *buffer) {
    Free draft = {.address = buffer_start(buffer)};
    call_describe(call, &draft.event, EVENT_FREE, CUDA_SUCCESS);
    buffer_withdraw(buffer);
    buffer_retire(buffer, history_add(&draft.event, sizeof draft));
}

void buffers_free_range(Call *call, uint64_t start, uint64_t end) {
    call_take_stacks(call);
    store_lock();
    for (Buffer *buffer; (buffer = buffer_first_in(start, end));) free_now(call, buffer);
    store_unlock();
}

void buffers_free_owned(Call *call, const void *owner) {
    call_take_stacks(call);
    store_lock();
    Buffer *buffer;
    for (uint64_t from = 0; (buffer = buffer_first_owned_from(from, owner)); free_now(call, buffer)) from = buffer_start(buffer);
    store_unlock();
}

void buffers_keep_for_good(Call *call, uint64_t address) {
    history_pause();
    store_lock();
    Buffer *buffer = call->freeing && buffer_start(call->freeing) == address ? call->freeing : buffer_starting_at(address);
    if (buffer) buffer_keep_for_good(buffer, history_visit);
    store_unlock();
    history_resume();
}
