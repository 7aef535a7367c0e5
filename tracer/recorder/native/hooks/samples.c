#include "hooks/samples.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/table.h"
#include "ledger/live_buffers.h"
#include "ledger/store.h"

/* They do not depend on the size, so that copies of different lengths can be compared. */
static const uint32_t OFFSETS[SOURCE_SAMPLES] = {0, 4, 24, 200, 1000, 4000, 16000, 64000};

/* A program can unmap memory that it has registered, so that is read by a call which can fail. */
static bool read_registered(uint32_t *words, uint64_t source, size_t count) {
    struct iovec to = {words, count * sizeof *words}, from[SOURCE_SAMPLES];
    for (size_t i = 0; i < count; i++) from[i] = (struct iovec){(char *)(uintptr_t)source + OFFSETS[i], sizeof *words};
    return process_vm_readv(getpid(), &to, 1, from, count, 0) == (ssize_t)to.iov_len;
}

void samples_take(Copy *draft) {
    uint32_t words[SOURCE_SAMPLES];
    size_t count = 0;
    store_lock(); /* which keeps another thread from freeing the buffer */
    const Allocation *buffer = buffer_allocation_at(draft->source);
    bool is_pinned = buffer && buffer->kind == KIND_PINNED, is_registered = buffer && buffer->kind == KIND_REGISTERED;
    size_t size = is_pinned || is_registered ? smaller(draft->size, buffer->address + buffer->size - draft->source) : 0;
    while (count < SOURCE_SAMPLES && OFFSETS[count] + sizeof *words <= size) count++;
    for (size_t i = 0; is_pinned && i < count; i++) memcpy(&words[i], (char *)(uintptr_t)draft->source + OFFSETS[i], sizeof *words);
    store_unlock();
    if (is_registered && !read_registered(words, draft->source, count)) return;
    for (size_t i = 0; i < count; i++) draft->samples[i] = (uint8_t)(1 + hash_with(1, words[i]) % 255);
}
