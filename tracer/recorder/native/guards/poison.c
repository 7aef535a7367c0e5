#include "guards/poison.h"

#include <string.h>

#include "calls/buffers.h"
#include "calls/history.h"
#include "ledger/holds.h"
#include "ledger/store.h"

/* Large and positive as an integer of any width, and finite as a float of any width, so that a program
 * which multiplies fresh memory by zero still gets zero. Programs use 0x7f and 0x3f for "infinity". */
enum { POISON = 0x7b };
enum { SLACK_CHECKED = 512, SLACK_WRITES_KEPT = 16, HIGHEST_PRIORITY = -100 };

/* A kernel may fill the GPU until the host does something that comes after this allocation. */
static const uint64_t FILL_LIMIT_NS = 2000000000;

static uint64_t slack_start(const Extent *buffer) { return larger(buffer->start - SLACK_CHECKED, buffer->place.mapped_start); }
static uint64_t slack_end(const Extent *buffer) { return smaller(buffer->end + SLACK_CHECKED, buffer->place.mapped_end); }

static CUstream own_stream(Context *context) {
    CUstream stream = LOAD(context->own_stream);
    if (stream || REAL(cuStreamCreateWithPriority)(&stream, CU_STREAM_NON_BLOCKING, HIGHEST_PRIORITY)) return stream;
    if (REPLACE(context->own_stream, NULL, stream)) return stream;
    REAL(cuStreamDestroy_v2)(stream);
    return LOAD(context->own_stream);
}

static bool is_stalled(Context *context) {
    if (LOAD(context->stalled) && REAL(cuStreamQuery)(LOAD(context->own_stream)) == CUDA_SUCCESS)
        STORE(context->stalled, false);
    return LOAD(context->stalled);
}

bool poison_queue(CUstream stream, const Extent *buffer) {
    uint64_t start = slack_start(buffer);
    if (REAL(cuMemsetD8Async)(start, POISON, slack_end(buffer) - start, stream)) return false;
    STORE(store_header()->poison, POISON);
    return true;
}

bool poison_fill(Context *context, const Extent *buffer) {
    CUstream stream = own_stream(context);
    if (!stream || is_stalled(context) || !poison_queue(stream, buffer)) return false;
    CUresult result = poll_until_ready(REAL(cuStreamQuery), stream, FILL_LIMIT_NS);
    if (result == CUDA_ERROR_NOT_READY) STORE(context->stalled, true);
    return result == CUDA_SUCCESS;
}

static void log_write(Call *call, const Extent *buffer, uint64_t address, const uint8_t *bytes, size_t size) {
    if (ADD(store_header()->slack_writes, 1) > SLACK_WRITES_KEPT) return;
    call_take_stacks(call);
    SlackWrite draft = {.allocation = buffer->allocation,
                        .offset = (int64_t)(address - buffer->start),
                        .size = (uint32_t)smaller(size, sizeof draft.data)};
    call_describe(call, &draft.event, EVENT_SLACK_WRITE, CUDA_SUCCESS);
    memcpy(draft.data, bytes, draft.size);
    store_lock();
    event_hold(history_add(&draft.event, sizeof draft)); /* and never released */
    store_unlock();
    buffers_keep_for_good(call, buffer->start);
}

static bool check(Call *call, CUstream stream, const Extent *buffer, uint64_t start, uint64_t end) {
    uint8_t bytes[SLACK_CHECKED];
    size_t first = 0, last = end - start;
    /* A copy to pageable memory has finished when it returns. */
    if (!last || REAL(cuMemcpyDtoHAsync_v2)(bytes, start, last, stream)) return false;
    while (first < last && bytes[first] == POISON) first++;
    while (first < last && bytes[last - 1] == POISON) last--;
    if (first < last) log_write(call, buffer, start + first, bytes + first, last - first);
    return first < last;
}

bool poison_check_slack(Call *call, Context *context, const Extent *buffer) {
    CUstream stream = own_stream(context);
    return stream && !is_stalled(context) &&
           (check(call, stream, buffer, buffer->end, slack_end(buffer)) ||
            check(call, stream, buffer, slack_start(buffer), buffer->start));
}
