#include "faults/pacing.h"

/* A marker goes into the stream at the start of each turn, and costs the host as much as two launches. */
enum { TURN_ENTRIES = 192, TURNS_NEARLY_FULL = 4, TURNS_FULL = PACE_MARKERS - 1 };

/* Short of a full queue, the stream may be waiting for something that the host has yet to do. */
static const uint64_t NEARLY_FULL_LIMIT_NS = 1000000000, FULL_LIMIT_NS = 30000000000;

static bool has_passed(const Stream *stream, uint64_t turns_ago, uint64_t limit_ns) {
    if (stream->turns < turns_ago) return true;
    CUevent marker = stream->markers[(stream->turns - turns_ago) % PACE_MARKERS];
    return poll_until_ready(REAL(cuEventQuery), marker, limit_ns) != CUDA_ERROR_NOT_READY;
}

static void begin_turn(Stream *stream, CUstream handle) {
    CUevent *marker = &stream->markers[stream->turns % PACE_MARKERS];
    if (!*marker && REAL(cuEventCreate)(marker, CU_EVENT_DISABLE_TIMING)) return;
    if (REAL(cuEventRecord)(*marker, handle)) return;
    if (!has_passed(stream, TURNS_NEARLY_FULL, NEARLY_FULL_LIMIT_NS)) has_passed(stream, TURNS_FULL, FULL_LIMIT_NS);
    stream->turns++;
}

static COLD void take_turn(Stream *stream, CUstream handle) {
    pthread_mutex_lock(&stream->pace_lock);
    Visit visit = context_visit(NULL);
    begin_turn(stream, handle);
    context_end_visit(visit);
    pthread_mutex_unlock(&stream->pace_lock);
}

void pacing_admit(Stream *stream, CUstream handle, size_t entries) {
    if (!stream || !settings()->paces) return;
    /* Cheaper than an atomic addition. The longer queue covers the few that two threads then lose. */
    uint64_t after = LOAD(stream->entries) + entries;
    STORE(stream->entries, after);
    if (after / TURN_ENTRIES != (after - entries) / TURN_ENTRIES) take_turn(stream, handle);
}
