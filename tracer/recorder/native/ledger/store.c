#include "ledger/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/table.h"
#include "driver/functions.h"

#define WRAPPED(symbol, api, since, parameters) + sizeof #api
#define STREAMED(symbol, suffix, api, since, parameters) + 2 * sizeof #api
#define CALLED WRAPPED
_Static_assert(sizeof((Header *)0)->api_names >= 64 /* for the events that are not driver calls */
#include "driver/entry_points.def"
               , "the header must hold every name");
#undef WRAPPED
#undef STREAMED
#undef CALLED

enum { MAX_FILE_SIZE = 1 << 30, GROWTH = 1 << 20, MAX_BLOB_CHUNKS = 512, SIZE_CLASSES = 40 };
enum { SPINS = 1 << 14, PREFETCHED_BYTES = 1024, POPULATE_WRITE = 23 };
_Static_assert(sizeof(Header) <= HEADER_SIZE, "the header overlaps the first chunk");

typedef struct {
    char *next, *end;
} Unused;

typedef struct Spare {
    uint64_t type_and_thread; /* left alone, so that the block still reads as empty */
    struct Spare *next;
} Spare;

HOT_STATE bool locked;
HOT_STATE Header *header;
DIGEST_STATE char *file; /* NULL when it could not be made */
PER_PROCESS size_t file_size, blob_chunks;
PER_PROCESS Unused unused_blocks[SIZE_CLASSES], unused_blob;
PER_PROCESS Spare *spares[SIZE_CLASSES];
DIGEST_STATE Spare *given_back[SIZE_CLASSES]; /* with no lock; a list is only ever taken whole */
PER_PROCESS Table texts;
PER_PROCESS uint64_t retry_growth_at;
static char path[sizeof settings()->directory + 32];

/* Not a mutex, whose unlocking would wait for the event's stores to reach the cache. It is held only briefly. */
bool store_try_lock(void) { return !EXCHANGE(locked, true); }
void store_unlock(void) { STORE(locked, false); }

static COLD void wait_for_lock(void) {
    for (unsigned tries = 1; LOAD(locked) || !store_try_lock(); tries++)
        if (tries % SPINS == 0) sleep_us(1);
}

void store_lock(void) {
    if (!store_try_lock()) wait_for_lock();
}

/* Disk space is claimed before it is touched: a store to a hole on a full disk would be a SIGBUS. */
static bool extend(int descriptor, size_t size) {
    struct rlimit limit;
    if (size > MAX_FILE_SIZE || getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur) return false;
    int error;
    do error = posix_fallocate(descriptor, (off_t)file_size, (off_t)(size - file_size));
    while (error == EINTR);
    if (!error) file_size = size;
    return !error;
}

/* The file is opened each time, because a program may close or reuse descriptors that it does not own. */
static bool grow(size_t needed) {
    if (now_ns() < retry_growth_at) return false;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    bool grown = descriptor >= 0 && (extend(descriptor, file_size + GROWTH) || extend(descriptor, needed));
    if (descriptor >= 0) close(descriptor);
    if (!grown) retry_growth_at = now_ns() + 100000000;
    return grown;
}

static char *create_file(void) {
    snprintf(path, sizeof path, "%s/%d.ledger", settings()->directory, getpid());
    unlink(path); /* left by the program that this process ran before an exec */
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) return NULL;
    void *mapping = MAP_FAILED;
    if (extend(descriptor, HEADER_SIZE))
        mapping = mmap(NULL, MAX_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (mapping == MAP_FAILED) {
        unlink(path);
        return NULL;
    }
    madvise(mapping, MAX_FILE_SIZE, MADV_DONTDUMP);
    return mapping;
}

static void describe_process(Header *fresh) {
    static const char *const rank_variables[] = {"RANK",      "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                                 "PMIX_RANK", "MV2_COMM_WORLD_RANK",  "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT(rank_variables) && !fresh->rank[0]; i++)
        if (getenv(rank_variables[i])) strncpy(fresh->rank, getenv(rank_variables[i]), sizeof fresh->rank - 1);
    int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    ssize_t size = read(descriptor, fresh->command, sizeof fresh->command);
    fresh->command_size = size > 0 ? (uint32_t)size : 0;
    close(descriptor);
}

static Header *create_header(void) {
    static Header in_memory;
    file = create_file();
    Header *fresh = file ? (Header *)file : memset(&in_memory, 0, sizeof in_memory);
    fresh->version = LEDGER_VERSION;
    fresh->init_result = fresh->device = fresh->poison = fresh->unfollowed_order = PENDING;
    char *name = fresh->api_names;
    for (int entry = 0; entry < API_COUNT; entry++) name = stpcpy(name, api_name(entry)) + 1;
    describe_process(fresh);
    uint64_t magic;
    memcpy(&magic, LEDGER_MAGIC, sizeof magic);
    STORE(*(uint64_t *)fresh->magic, magic);
    /* Yama lets only ancestors attach, and the debugger is a sibling: a child of the controller. */
    prctl(PR_SET_PTRACER, (unsigned long)settings()->controller, 0, 0, 0);
    return fresh;
}

static COLD Header *await_header(void) {
    PER_PROCESS bool claimed;
    if (!EXCHANGE(claimed, true)) STORE(header, create_header());
    while (!LOAD(header)) sleep_us(50);
    return header;
}

Header *store_header(void) { return LOAD(header) ? header : await_header(); }

bool store_exists(void) { return LOAD(header); }

static COLD bool add_chunk(Unused *unused, size_t block_size) {
    size_t start = HEADER_SIZE + (size_t)store_header()->chunks * CHUNK_SIZE, end = start + CHUNK_SIZE;
    if (!file || (end > file_size && !grow(end))) return false;
    madvise(file + start, CHUNK_SIZE, POPULATE_WRITE); /* cheaper than a fault for each page; older kernels refuse */
    ((Chunk *)(file + start))->block_size = (uint32_t)block_size;
    STORE(header->chunks, header->chunks + 1);
    *unused = (Unused){file + start + sizeof(Chunk), file + end};
    return true;
}

static void *carve(Unused *unused, size_t size, size_t block_size) {
    if ((size_t)(unused->end - unused->next) < size && !add_chunk(unused, block_size)) return NULL;
    unused->next += size;
    return unused->next - size;
}

/* Sizes go up by 16 bytes to 256, and then by half a power of two. Rounds `size` up to its class. */
static size_t class_of(size_t *size) {
    if (*size <= 256) return (*size = round_up(*size, BLOCK_UNIT)) / BLOCK_UNIT;
    int shift = 62 - __builtin_clzl(*size - 1);
    *size = round_up(*size, (size_t)1 << shift);
    return (size_t)(2 * shift) + (*size >> shift);
}

void *store_take(size_t *size) {
    size_t class = class_of(size);
    if (*size > CHUNK_SIZE - sizeof(Chunk)) return NULL;
    Spare *spare = spares[class];
    if (!spare && LOAD(given_back[class])) spare = EXCHANGE(given_back[class], NULL);
    if (!spare) return carve(&unused_blocks[class], *size, *size);
    const char *next = (char *)(spares[class] = spare->next), *end = next ? next + smaller(*size, PREFETCHED_BYTES) : NULL;
    for (next -= (uintptr_t)next % CACHE_LINE; next < end; next += CACHE_LINE) prefetch_for_writing(next);
    return spare;
}

size_t store_block_size(const void *block) {
    size_t offset = (size_t)((const char *)block - file) - HEADER_SIZE;
    return ((Chunk *)(file + HEADER_SIZE + offset / CHUNK_SIZE * CHUNK_SIZE))->block_size;
}

void store_give_back(void *block) {
    size_t size = store_block_size(block), class = class_of(&size);
    STORE(((Event *)block)->type, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    Spare *spare = block;
    do spare->next = LOAD(given_back[class]);
    while (!REPLACE(given_back[class], spare->next, spare));
}

Ref store_blob(const void *bytes, size_t size) {
    size = smaller(size, CHUNK_SIZE - sizeof(Chunk) - sizeof(Blob));
    size_t space = round_up(sizeof(Blob) + size, BLOCK_UNIT);
    if ((size_t)(unused_blob.end - unused_blob.next) < space) {
        if (blob_chunks == MAX_BLOB_CHUNKS || !add_chunk(&unused_blob, 0)) return 0;
        blob_chunks++;
    }
    Blob *blob = carve(&unused_blob, space, 0);
    blob->size = (uint32_t)size;
    memcpy(blob->bytes, bytes, size);
    return (Ref)(((char *)blob - file) / BLOCK_UNIT);
}

const Blob *store_blob_at(Ref ref) { return ref ? (const Blob *)(file + (size_t)ref * BLOCK_UNIT) : NULL; }

Ref store_text(const void *bytes, size_t size) {
    uint64_t hash = hash_of(bytes, size);
    Ref text = (Ref)table_get(&texts, hash);
    if (!text && (text = store_blob(bytes, size))) table_put(&texts, hash, text);
    return text;
}

COLD void store_tally(const char *reason) {
    Tally *tally = store_header()->unguarded, *last = tally + TALLY_SLOTS - 1;
    store_lock();
    while (tally < last && tally->count && strcmp(tally->reason, reason)) tally++;
    if (!tally->count) strncpy(tally->reason, reason, sizeof tally->reason - 1);
    STORE(tally->count, tally->count + 1);
    store_unlock();
}
