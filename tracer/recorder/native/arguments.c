#include "arguments.h"

#include <string.h>

#include "store.h"

enum { LEAST_BYTES = 4 * ARGUMENT_PIECE, MOST_BYTES = 256 * ARGUMENT_PIECE, BYTES_FOR_USUAL = 4 << 20 };

/* The first launch is often unlike the rest, so a later one takes its place. */
enum { SETTLED_LAUNCH = 64 };

typedef uint64_t Half __attribute__((vector_size(ARGUMENT_PIECE / 2), aligned(1)));

PER_PROCESS size_t usual_bytes;

static COLD void take_as_usual(Usual *usual, const uint8_t *arguments, size_t size) {
    store_lock();
    Ref blob = usual_bytes < BYTES_FOR_USUAL ? store_blob(arguments, size) : 0;
    if (blob) STORE(usual->blob, blob), usual_bytes += size;
    store_unlock();
}

size_t arguments_shorten(Launch *draft, Usual *usual) {
    size_t size = round_up(draft->size, ARGUMENT_PIECE), kept = 0;
    if (size < LEAST_BYTES || size >= MOST_BYTES) return draft->size;
    uint32_t launches = LOAD(usual->launches) < SETTLED_LAUNCH ? ADD(usual->launches, 1) : 0;
    if (launches == 1 || launches == SETTLED_LAUNCH) take_as_usual(usual, draft->arguments, size);
    if (!(draft->usual = LOAD(usual->blob))) return draft->size;

    const Half *before = (const Half *)store_blob_at(draft->usual)->bytes;
    Half *now = (Half *)draft->arguments;
    uint8_t places[MOST_BYTES / ARGUMENT_PIECE];
    for (size_t i = 0; i < size / ARGUMENT_PIECE; i++) {
        Half low = now[2 * i], high = now[2 * i + 1], changed = (low ^ before[2 * i]) | (high ^ before[2 * i + 1]);
        now[2 * kept] = low, now[2 * kept + 1] = high, places[kept] = (uint8_t)i;
        kept += (changed[0] | changed[1]) != 0; /* no branch could be predicted */
    }
    memcpy(draft->arguments + kept * ARGUMENT_PIECE, places, kept);
    draft->pieces = (uint8_t)kept;
    return kept * (ARGUMENT_PIECE + 1);
}

const uint8_t *arguments_of(const Launch *launch) {
    static uint8_t whole[MOST_BYTES];
    const Blob *usual = store_blob_at(launch->usual);
    if (!usual) return launch->arguments;
    const uint8_t *places = launch->arguments + launch->pieces * ARGUMENT_PIECE;
    memcpy(whole, usual->bytes, usual->size);
    for (size_t i = 0; i < launch->pieces; i++)
        memcpy(whole + places[i] * ARGUMENT_PIECE, launch->arguments + i * ARGUMENT_PIECE, ARGUMENT_PIECE);
    return whole;
}
