/* Each frame is written once and names its caller, so a new stack costs only the frames that are new.
 * A stack that was seen before costs one walk and one look-up. */
#include "stacks/python_stacks.h"

#include <limits.h>
#include <string.h>

#include "base/table.h"
#include "ledger/store.h"
#include "python/runtime.h"

/* MAX_WRITTEN frames fill half of the ledger's room for blobs. */
enum { MAX_REMEMBERED = 1 << 18, MAX_WRITTEN = 1 << 19 };
/* A program may make new modules at every step. Those that come after this room is spent stay unknown. */
enum { MAX_OWNERS = 32, OWNER_BYTES = 4 << 20 };

PER_PROCESS Table known; /* frames, by a hash of themselves and all their callers */
PER_PROCESS Table known_owners;
PER_PROCESS size_t written, owner_bytes;
PER_PROCESS Ref newest;

static Ref write_text(LiveText text) {
    static uint8_t blob[1 + PATH_MAX]; /* not on a thread's stack, which may be small; the lock covers it */
    size_t size = smaller(text.count * text.width, sizeof blob - 1);
    if (!size) return 0;
    blob[0] = text.width;
    memcpy(blob + 1, text.characters, size);
    return store_text(blob, 1 + size);
}

static Ref write_frame(const LiveFrame *live, Ref caller) {
    int line = python_line(live);
    if (line < 0) return caller;
    if (written == MAX_WRITTEN) return 0;
    python_note_code(live);
    PythonFrame frame = {write_text(python_function(live)), write_text(python_file(live)), line, caller};
    Ref ref = store_text(&frame, sizeof frame);
    if (ref > newest) newest = ref, written++;
    return ref;
}

static uint64_t key_with(uint64_t key, const LiveFrame *frame) {
    uint64_t place = (uint64_t)frame->life << 32 | (uint32_t)frame->instruction;
    return hash_with(key, hash_with(hash_with(0, (uintptr_t)frame->code), place));
}

static Ref write_stack(const LiveFrame *frames, size_t count, Ref root) {
    if (known.used > MAX_REMEMBERED) table_clear(&known);
    uint64_t key = hash_with(1, root);
    Ref caller = root;
    while (count--) {
        key = key_with(key, &frames[count]);
        Ref ref = (Ref)table_get(&known, key);
        if (!ref && (ref = write_frame(&frames[count], caller))) table_put(&known, key, ref);
        caller = ref;
    }
    return caller;
}

static Ref write_owners(const LiveFrame *frames, size_t count, Ref root) {
    Owner owners[MAX_OWNERS];
    size_t found = 0;
    for (size_t i = 0; i < count && found < COUNT(owners); i++) {
        uint64_t address = python_owner(&frames[i]);
        if (address) owners[found++] = (Owner){address, write_stack(frames + i, count - i, root), 0};
    }
    owner_bytes += found * sizeof *owners;
    return store_blob(owners, found * sizeof *owners);
}

static Ref owners_of(const LiveFrame *frames, size_t count, Ref root) {
    uint64_t place = hash_with(1, root), key = 0;
    for (size_t i = count; i--;) {
        uint64_t address = python_owner(&frames[i]);
        place = key_with(place, &frames[i]);
        if (address) key = hash_with(hash_with(key, place), address);
    }
    if (!key) return 0;
    Ref ref = (Ref)table_get(&known_owners, key);
    if (!ref && owner_bytes < OWNER_BYTES && (ref = write_owners(frames, count, root))) table_put(&known_owners, key, ref);
    return ref;
}

static Ref take_stack(bool suspect, Ref waiting, Ref *owners) {
    LiveFrame frames[MAX_PYTHON_FRAMES];
    size_t count = python_frames(frames, COUNT(frames), suspect);
    Ref root = count < COUNT(frames) ? waiting : 0;
    if (!count) return root;
    uint64_t key = hash_with(1, root);
    for (size_t i = count; i--;) key = key_with(key, &frames[i]);
    store_lock();
    Ref ref = (Ref)table_get(&known, key);
    if (!ref) ref = write_stack(frames, count, root);
    if (owners) *owners = owners_of(frames, count, root);
    store_unlock();
    return ref;
}

Ref python_stack(Ref waiting, Ref *owners) { return take_stack(false, waiting, owners); }
Ref python_stack_after_crash(Ref waiting) { return take_stack(true, waiting, NULL); }
