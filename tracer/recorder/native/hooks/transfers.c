#include "hooks/transfers.h"

#include "calls/buffers.h"
#include "faults/pacing.h"
#include "guards/guards.h"
#include "hooks/samples.h"

enum { MAX_SLICE_EVENTS = 64, MAX_QUEUED_BYTES = 64 << 10 };

/* A small copy from pageable memory travels in the launch queue itself. */
static void log_copy(Call *call, Copy *draft) {
    size_t size = draft->size * draft->rows, entries = size / QUEUE_BYTES_PER_ENTRY;
    bool may_be_queued = entries && size <= MAX_QUEUED_BYTES && (draft->direction == TO_DEVICE || draft->direction == BY_ADDRESS);
    call->queue_entries = larger(call->queue_entries, may_be_queued && !buffers_hold(draft->source) ? entries : 1);
    if (!call->graph && (draft->direction == TO_DEVICE || draft->direction == BY_ADDRESS)) samples_take(draft);
    call_log(call, EVENT_COPY, &draft->event, sizeof *draft);
}

/* The driver checks a transfer against its own buffer, but can check a guarded one only against the mapping. */
static void check_fits(Call *call, uint64_t address, size_t size) {
    GuardedRange buffer;
    call->overruns |= guards_find(address, &buffer) && size > buffer.extent.end - address;
}

void transfers_log_copy(Call *call, Direction direction, uint64_t destination, uint64_t source, size_t size) {
    Copy draft = {.destination = destination, .source = source, .size = size, .rows = 1, .direction = direction};
    if (direction != TO_HOST) check_fits(call, destination, size);
    if (direction != TO_DEVICE) check_fits(call, source, size);
    log_copy(call, &draft);
}

static uint64_t address_of(CUmemorytype type, const void *host, CUdeviceptr device, uint64_t offset) {
    if (type == CU_MEMORYTYPE_ARRAY) return 0;
    return (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + offset;
}

static Direction direction_of(CUmemorytype destination, CUmemorytype source) {
    if (destination == CU_MEMORYTYPE_UNIFIED || source == CU_MEMORYTYPE_UNIFIED) return BY_ADDRESS;
    if (destination == CU_MEMORYTYPE_HOST) return source == CU_MEMORYTYPE_HOST ? BY_ADDRESS : TO_HOST;
    return source == CU_MEMORYTYPE_HOST ? TO_DEVICE : ON_DEVICE;
}

static void log_rows(Call *call, const CUDA_MEMCPY3D *c, size_t slice, size_t rows) {
    uint64_t to = ((c->dstZ + slice) * c->dstHeight + c->dstY) * c->dstPitch + c->dstXInBytes;
    uint64_t from = ((c->srcZ + slice) * c->srcHeight + c->srcY) * c->srcPitch + c->srcXInBytes;
    Copy draft = {.destination = address_of(c->dstMemoryType, c->dstHost, c->dstDevice, to),
                  .source = address_of(c->srcMemoryType, c->srcHost, c->srcDevice, from),
                  .size = c->WidthInBytes,
                  .rows = rows,
                  .destination_pitch = c->dstPitch,
                  .source_pitch = c->srcPitch,
                  .direction = direction_of(c->dstMemoryType, c->srcMemoryType)};
    log_copy(call, &draft);
}

/* Whole slices are one run of rows. Part-slices get an event each, or if there are very many, one event
 * that spans them: that may claim bytes that were not written, but never hides a write. */
void transfers_log_copy_3d(Call *call, const CUDA_MEMCPY3D *c) {
    if (!c || !c->Depth) return;
    bool whole = (c->dstMemoryType == CU_MEMORYTYPE_ARRAY || c->dstHeight == c->Height) &&
                 (c->srcMemoryType == CU_MEMORYTYPE_ARRAY || c->srcHeight == c->Height);
    if (whole || c->Depth > MAX_SLICE_EVENTS)
        log_rows(call, c, 0, (c->Depth - 1) * larger(c->dstHeight, c->Height) + c->Height);
    else
        for (size_t slice = 0; slice < c->Depth; slice++) log_rows(call, c, slice, c->Height);
}

CUDA_MEMCPY3D transfers_as_3d(const CUDA_MEMCPY2D *c) {
    if (!c) return (CUDA_MEMCPY3D){0};
    return (CUDA_MEMCPY3D){.srcXInBytes = c->srcXInBytes, .srcY = c->srcY, .srcMemoryType = c->srcMemoryType,
                           .srcHost = c->srcHost, .srcDevice = c->srcDevice, .srcPitch = c->srcPitch,
                           .dstXInBytes = c->dstXInBytes, .dstY = c->dstY, .dstMemoryType = c->dstMemoryType,
                           .dstHost = c->dstHost, .dstDevice = c->dstDevice, .dstPitch = c->dstPitch,
                           .srcHeight = c->srcY + c->Height, .dstHeight = c->dstY + c->Height,
                           .WidthInBytes = c->WidthInBytes, .Height = c->Height, .Depth = 1};
}

void transfers_log_memset(Call *call, const CUDA_MEMSET_NODE_PARAMS *fill) {
    Memset draft = {.destination = fill->dst,
                    .size = fill->width * fill->elementSize,
                    .rows = fill->height,
                    .destination_pitch = fill->pitch,
                    .value = fill->value,
                    .element_size = fill->elementSize};
    if (draft.rows == 1) check_fits(call, draft.destination, draft.size);
    call->queue_entries = 1;
    call_log(call, EVENT_MEMSET, &draft.event, sizeof draft);
}

void transfers_log_value(Call *call, uint64_t destination, uint64_t value, uint32_t size) {
    Memset draft = {.destination = destination, .size = size, .rows = 1, .value = value, .element_size = size};
    call->queue_entries = 1;
    call_log(call, EVENT_MEMSET, &draft.event, sizeof draft);
}

void transfers_log_computed(Call *call, uint64_t destination, size_t size) {
    log_copy(call, &(Copy){.destination = destination, .size = size, .rows = 1, .direction = COMPUTED});
}

void transfers_log_unsized(Call *call, uint64_t destination, size_t limit) {
    size_t room = buffers_room_at(destination);
    if (room) transfers_log_computed(call, destination, smaller(limit, room));
}
