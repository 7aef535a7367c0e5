#include "ledger/streams.h"

#include <stdlib.h>

#include "base/table.h"
#include "ledger/store.h"

PER_PROCESS Table streams;
HOT_STATE uint64_t destroyed;

/* Most launches go to the stream of the one before. */
static __thread struct {
    uint64_t key, destroyed;
    uint32_t thread; /* differs in a forked child */
    Stream *stream;
} latest __attribute__((tls_model("initial-exec")));

static uint64_t key_of(const Context *context, CUstream handle) {
    uint64_t name = stream_is_legacy(handle) ? 0 : handle == CU_STREAM_PER_THREAD ? thread_id() : (uintptr_t)handle;
    return hash_with(hash_with(1, (uintptr_t)context), name);
}

static COLD Stream *look_up(const Context *context, uint64_t key) {
    store_lock();
    Stream *stream = (Stream *)table_get(&streams, key);
    if (!stream && (stream = calloc(1, sizeof *stream))) table_put(&streams, key, (uintptr_t)stream);
    /* The events went with the context that had this entry before. */
    if (stream && stream->context_life != context->life) *stream = (Stream){.context_life = context->life};
    if (stream) latest = (__typeof__(latest)){key, destroyed, thread_id(), stream};
    store_unlock();
    return stream;
}

Stream *stream_in(Context *context, CUstream handle) {
    if (!context || !settings()->armed) return NULL;
    uint64_t key = key_of(context, handle);
    bool is_latest = latest.key == key && latest.destroyed == LOAD(destroyed) && latest.thread == thread_id();
    return is_latest && latest.stream->context_life == context->life ? latest.stream : look_up(context, key);
}

void stream_destroyed(Context *context, CUstream handle) {
    Stream *stream = stream_in(context, handle);
    if (!stream) return;
    store_lock();
    table_remove(&streams, key_of(context, handle));
    ADD(destroyed, 1);
    store_unlock();
    for (size_t i = 0; i < PACE_MARKERS && stream->markers[i]; i++) REAL(cuEventDestroy_v2)(stream->markers[i]);
    free(stream);
}
