/* The ledger file. ../../layout.py reads it, and the two change together with LEDGER_VERSION.
 *
 * A header is followed by chunks. An event chunk is an array of equal blocks; a block is reused once
 * nothing needs its event, so the ledger is exactly the blocks whose `type` is set. `type` is stored
 * last and cleared first: a process that is stopped or killed anywhere leaves no half-written event.
 * A blob chunk holds stacks and names, which never change. A Ref is a file offset over BLOCK_UNIT. */
#pragma once

#include <stdint.h>

#define LEDGER_MAGIC "TRLEDGER"
enum { LEDGER_VERSION = 8, HEADER_SIZE = 32 << 10, CHUNK_SIZE = 64 << 10, BLOCK_UNIT = 16 };
enum { PENDING = -1, TALLY_SLOTS = 16, LIMIT_SLOTS = 4, MAX_TENSOR_RANK = 5, SOURCE_SAMPLES = 8 };

typedef uint32_t Ref; /* 0 is none */

typedef struct {
    uint64_t count;
    char reason[56];
} Tally;

typedef struct {
    char magic[8];
    uint32_t version, chunks;
    uint64_t events, launches, guarded;
    uint64_t unquarantined; /* guarded buffers that were freed, and still mapped at a later launch */
    uint64_t slack_writes;
    uint64_t order_lost_until; /* what ordered the events up to this one is no longer known */
    uint64_t limits[LIMIT_SLOTS]; /* by CUlimit; 0 until the driver has been asked */
    uint64_t crash_address;
    int32_t crash_signal, crash_has_address;
    Ref crash_stack, crash_python;
    int32_t initialised, init_result, fatal_result, device, poison, uses_pool, probe_failed;
    uint32_t command_size;
    int32_t unfollowed_order, unused; /* the first Api that ordered work in a way that is not followed, or PENDING */
    char rank[16];
    Tally unguarded[TALLY_SLOTS];
    char driver_errors[4096]; /* the first that it printed to standard error */
    char api_names[8192]; /* in the order of Event.api, each ended by NUL */
    char command[16384];
} Header;

typedef struct {
    uint32_t block_size; /* 0 in a blob chunk */
    uint32_t unused[3];
} Chunk;

typedef enum {
    EVENT_ALLOCATION = 1,
    EVENT_FREE,
    EVENT_COPY,
    EVENT_MEMSET,
    EVENT_LIMIT,
    EVENT_LAUNCH,
    EVENT_GRAPH_LAUNCH,
    EVENT_CALL,
    EVENT_SLACK_WRITE,
    EVENT_TENSOR_MAP,
    EVENT_GRAPH_EDGES,
    EVENT_ORDERING,
} EventType;

typedef struct {
    uint8_t type;
    uint8_t replaces; /* the earlier events of its node: it is the first of a call that set the node */
    int16_t result;
    uint32_t thread;
    uint64_t number, stream;
    Ref stack, python;
    Ref owners; /* a blob of Owner */
    uint32_t graph, node;
    uint16_t api;
    uint16_t holders; /* the writer's own reference count */
} Event;

typedef enum {
    KIND_DEVICE,
    KIND_PITCHED,
    KIND_ASYNC,
    KIND_MANAGED,
    KIND_PINNED,
    KIND_REGISTERED,
    KIND_VIRTUAL,
    KIND_SYMBOL,
    KIND_TENSOR,
    KIND_IMPORTED,
} AllocationKind;

typedef struct {
    uint64_t mapped_start, mapped_end, reserved_start, reserved_end;
} Placement;

typedef struct {
    Event event;
    uint64_t address, size, pitch, width;
    Ref name;
    int16_t device;
    uint8_t kind, poisoned;
    Placement guard; /* all zero without one; a tensor's event ends before it */
} Allocation;

typedef struct {
    Event event;
    uint64_t address;
} Free;

typedef enum { TO_DEVICE, TO_HOST, ON_DEVICE, BY_ADDRESS, COMPUTED } Direction;

typedef struct {
    Event event;
    uint64_t destination, source, size, rows, destination_pitch, source_pitch, direction;
    uint8_t samples[SOURCE_SAMPLES]; /* hashes of words of a pinned source, as it was at the call; 0 for none */
} Copy;

typedef struct {
    Event event;
    uint64_t destination, size, rows, destination_pitch, value;
    uint32_t element_size;
} Memset;

typedef struct {
    Event event;
    uint64_t limit, value;
} Limit;

typedef struct {
    Event event;
    Ref kernel, layout; /* blobs: the name, and a Parameter for each argument */
    uint32_t grid[3], block[3], shared_bytes;
    uint16_t size, may_hide_fault;
    uint8_t arguments[];
} Launch;

typedef struct {
    uint64_t as_of; /* the number of the last event that can be part of it */
    uint32_t graph, unused;
} ReplayedGraph;

typedef struct {
    Event event;
    uint64_t count;
    ReplayedGraph graphs[];
} GraphLaunch;

typedef struct {
    Event event;
    uint64_t allocation;
    int64_t offset;
    uint32_t size;
    uint8_t data[68];
} SlackWrite;

typedef struct {
    Event event;
    uint64_t address;
    uint64_t encoding; /* where only the address was replaced, the number of the event that gave the rest */
    uint64_t sizes[MAX_TENSOR_RANK], strides[MAX_TENSOR_RANK - 1];
    uint32_t rank; /* 0 when the shape is not known */
    uint32_t data_type, interleave;
    uint8_t descriptor[128];
} TensorMap;

/* Of an executable graph, between the nodes of its source. */
typedef struct {
    Event event;
    uint64_t count;
    uint32_t edges[][2];
} GraphEdges;

typedef enum {
    ORDERING_RECORD,       /* the marker is an event, or stands for a host function */
    ORDERING_STREAM_WAITS, /* for the marker */
    ORDERING_HOST_SAW_MARKER,
    ORDERING_HOST_SAW_STREAM,
    ORDERING_RETURNED, /* the call whose number is the marker, after other threads had made theirs */
    ORDERING_BLOCKING_STREAM,
    ORDERING_NON_BLOCKING_STREAM,
} OrderingKind;

typedef struct {
    Event event;    /* its number counts only orderings */
    uint64_t after; /* the number of the last event before it */
    uint64_t marker, kind;
} Ordering;

typedef struct {
    uint32_t size;
    uint8_t bytes[];
} Blob;

typedef struct {
    uint32_t offset, size;
} Parameter;

typedef struct {
    uint64_t offset;
    Ref module;
    uint32_t unused;
} NativeFrame;

typedef struct {
    Ref function, file; /* blobs of one byte that gives the width of a character, then the characters */
    int32_t line;
    Ref caller; /* a blob that was written earlier; Event.python is the innermost frame */
} PythonFrame;

/* A torch.nn.Module that was running. Kept apart from the frames, which then name a place in any run. */
typedef struct {
    uint64_t address;
    Ref frame;
    uint32_t unused;
} Owner;
