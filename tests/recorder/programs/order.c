/* Streams, events and host functions, and faults with and without a race. */
#include <stdbool.h>
#include <sys/mman.h>

#include "scenario.h"

static CUstream new_stream(unsigned flags) {
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

static CUevent new_event(void) {
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

static void count_call(void *count) { ++*(int *)count; }

static void count_callback(CUstream stream, CUresult status, void *count) { *(int *)count += stream && !status; }

SCENARIO(each_kind) {
    CUstream plain = new_stream(0), apart = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    int calls = 0;
    OK(launch(stub_kernel("work", 0), plain, allocate(64), 0));
    OK(cuEventRecord(event, plain));
    OK(cuStreamWaitEvent(apart, event, 0));
    OK(cuEventSynchronize(event));
    for (int poll = 0; poll < 1000; poll++) OK(cuEventQuery(event) | cuStreamQuery(apart));
    OK(cuLaunchHostFunc(apart, count_call, &calls));
    OK(cuStreamAddCallback(apart, count_callback, &calls, 0));
    CHECK(calls == 2);
}

SCENARIO(many_polls) {
    CUevent events[100];
    for (int i = 0; i < 100; i++) events[i] = new_event();
    for (int round = 0; round < 10; round++) {
        if (round == 5) OK(launch(stub_kernel("work", 0), NULL, 0, 0));
        for (int i = 0; i < 100; i++) OK(cuEventQuery(events[i]));
    }
}

SCENARIO(many_records) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    for (long turn = 0; turn < number; turn++) {
        if (turn % 1000 == 0) OK(launch(stub_kernel("work", 0), stream, 0, 0));
        OK(cuEventRecord(event, stream));
    }
}

SCENARIO(wait_for_a_value) { cuStreamWaitValue32_v2(new_stream(0), allocate(4), 1, 0); }

SCENARIO(captured) {
    CUstream stream = new_stream(0);
    CUgraph graph;
    CUgraphExec executable;
    OK(cuStreamBeginCapture_v2(stream, 0));
    OK(cuEventRecord(new_event(), stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
}

static void *launch_and_end_the_spin(void *stream) {
    usleep(100000);
    OK(launch(stub_kernel("work", 0), stream, 0, 0));
    return stub_end_spin(), NULL;
}

SCENARIO(call_during_a_wait) {
    CUstream waited = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    pthread_t thread;
    OK(launch(stub_kernel("spin", 0), waited, 0, 0));
    pthread_create(&thread, NULL, launch_and_end_the_spin, other);
    OK(cuStreamSynchronize(waited));
    pthread_join(thread, NULL);
    OK(launch(stub_kernel("after", 0), other, 0, 0));
}

/* The same bytes twice and then others, from pinned, registered and pageable memory; last, from memory that is gone. */
SCENARIO(sources) {
    enum { SIZE = 4096 };
    static char pageable[SIZE];
    char *sources[] = {NULL, mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), pageable};
    CUdeviceptr buffer = allocate(SIZE);
    OK(cuMemHostAlloc((void **)&sources[0], SIZE, 0));
    OK(cuMemHostRegister_v2(sources[1], SIZE, 0));
    for (int kind = 0; kind < 3; kind++)
        for (int turn = 0; turn < 3; turn++) {
            memset(sources[kind], turn / 2, SIZE);
            OK(cuMemcpyHtoDAsync_v2(buffer, sources[kind], SIZE, NULL));
        }
    munmap(sources[1], SIZE);
    OK(cuMemcpyHtoDAsync_v2(buffer, sources[1], SIZE, NULL));
}

/* The stub runs a store only when something waits for it, so an early reader finds the index unset. */
static void produce_and_consume(bool is_ordered, bool always_faults) {
    CUstream producer = new_stream(CU_STREAM_NON_BLOCKING), consumer = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr indices = allocate(64);
    CUevent ready = new_event();
    BYTES(indices)[0] = 0;
    OK(launch(stub_kernel("poke", 0), producer, indices, 0)); // produces
    if (is_ordered) OK(cuEventRecord(ready, producer) | cuStreamWaitEvent(consumer, ready, 0));
    int offset = always_faults || !BYTES(indices)[0] ? 1 << 30 : 8;
    OK(launch(stub_kernel("lone", 0), consumer, indices, offset)); // consumes
    exit(cuCtxSynchronize() != CUDA_SUCCESS);
}

SCENARIO(race) { produce_and_consume(false, false); }
SCENARIO(race_beside_a_bug) { produce_and_consume(false, true); }
SCENARIO(bug_in_order) { produce_and_consume(true, true); }

static bool is_first_run(void) { return access("ran", F_OK) && !fclose(fopen("ran", "w")); }

SCENARIO(race_only_once) {
    bool is_first = is_first_run();
    produce_and_consume(!is_first, is_first);
}

SCENARIO(bug_only_once) { produce_and_consume(true, is_first_run()); }
