/* A thread's frames cannot change or be freed while it is in a call below them, and are read only then.
 * So nothing here needs the GIL, runs Python code or touches a reference count. */
#include "python/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/loader.h"
#include "base/table.h"

#define FIELD(type, object, offset) (*(type *)((const char *)(object) + (offset)))

/* Offsets that all these releases share, then the bits of a string's state. */
enum { OBJECT_TYPE = 8, TYPE_BASIC_SIZE = 32, TYPE_DEALLOC = 48, TEXT_LENGTH = 16, CELL_CONTENT = 16 };
enum { TEXT_WIDTH_SHIFT = 2, TEXT_WIDTH_MASK = 7, TEXT_IS_COMPACT = 0x20, TEXT_IS_ASCII = 0x40 };
enum { CODE_LOCAL_COUNT = 28, CODE_CELL_NAMES = 88, CODE_CELL_ARGUMENTS = 96, TUPLE_LENGTH = 16 }; /* in 3.10 */
enum { OLDEST_MINOR = 10, FIRST_SHIM_OWNER = 3, REFERENCE_TAGS = 3, LIFE_SLOTS = 1 << 14 };

/* Byte offsets in a 64-bit build with the GIL. 0 for `cframe` or `owner` means that there is none. */
typedef struct {
    uint8_t cframe, top_frame;                /* from the thread's state, through its C frame if it has one */
    uint8_t caller, code, instruction, owner; /* in a frame */
    uint8_t file, name, code_size;            /* in a code object; from 3.11 its instructions follow it */
    uint8_t ascii_size, compact_size;         /* of the strings' heads, which their characters follow */
    uint16_t variables;                       /* in a frame */
} Layout;

static const Layout layouts[] = {
    {0, 24, 24, 32, 96, 0, 104, 112, 176, 48, 72, 352}, /* 3.10 */
    {56, 8, 48, 32, 56, 69, 112, 120, 184, 48, 72, 72}, /* 3.11 */
    {56, 0, 8, 0, 56, 70, 112, 120, 192, 40, 56, 72},   /* 3.12 */
    {0, 72, 8, 0, 56, 70, 112, 120, 200, 40, 56, 72},   /* 3.13 */
    {0, 72, 8, 0, 56, 74, 112, 120, 208, 40, 56, 80},   /* 3.14 */
    {0, 72, 8, 0, 56, 74, 112, 120, 208, 40, 56, 80},   /* 3.15 */
};

typedef void Dealloc(void *object);

static struct {
    const Layout *layout; /* set last */
    void *code_type, *cell_type;
    int (*is_running)(void);
    const char *(*this_thread)(void);
    int (*line_at)(const void *code, int instruction);
    Dealloc *free_code;
    const char *module_call; /* the code of Module._call_impl */
    uint64_t generation;     /* rises when fingerprints change their meaning */
} python;

/* How many code objects have been freed, by a hash of their address. */
static uint32_t lives[LIFE_SLOTS];
static bool was_listed[LIFE_SLOTS];

static size_t slot_of(const void *code) { return hash_with(0, (uintptr_t)code) % LIFE_SLOTS; }

static uint32_t list_code(const void *code) {
    STORE(was_listed[slot_of(code)], true);
    return LOAD(lives[slot_of(code)]);
}

static void free_code(void *code) {
    ADD(lives[slot_of(code)], 1);
    if (EXCHANGE(was_listed[slot_of(code)], false)) ADD(python.generation, 1);
    if (code == LOAD(python.module_call)) STORE(python.module_call, NULL);
    LOAD(python.free_code)(code);
}

static void *symbol(const char *name) {
    void *found = real_dlsym(RTLD_DEFAULT, name);
    if (!found) dlerror();
    return found;
}

static const Layout *layout_of_release(void) {
    const unsigned long *version = symbol("Py_Version"); /* new in 3.11 */
    const char *(*describe)(void) = symbol("Py_GetVersion");
    if (!version) return describe && !strncmp(describe(), "3.10.", 5) ? &layouts[0] : NULL;
    size_t index = (*version >> 16) - (3 << 8 | OLDEST_MINOR);
    return index < COUNT(layouts) ? &layouts[index] : NULL;
}

static COLD void find_python(void) {
    static bool found;
    void *code_type = symbol("PyCode_Type");
    if (!code_type || EXCHANGE(found, true)) return;
    const Layout *layout = layout_of_release();
    /* Free-threaded and reference-tracing builds have a longer head on every object. */
    if (!layout || FIELD(void *, code_type, OBJECT_TYPE) != symbol("PyType_Type")) return;
    if (FIELD(size_t, code_type, TYPE_BASIC_SIZE) != layout->code_size) return;
    python.code_type = code_type;
    python.cell_type = symbol("PyCell_Type");
    python.is_running = symbol("Py_IsInitialized");
    python.this_thread = symbol("PyGILState_GetThisThreadState");
    python.line_at = symbol("PyCode_Addr2Line");
    if (!python.is_running || !python.this_thread || !python.line_at) return;
    STORE(python.free_code, FIELD(Dealloc *, code_type, TYPE_DEALLOC));
    STORE(FIELD(Dealloc *, code_type, TYPE_DEALLOC), free_code);
    STORE(python.layout, layout);
}

/* Now, because a signal handler cannot ask the loader. */
__attribute__((constructor)) static void find_linked_python(void) {
    if (settings()->directory[0]) find_python();
}

/* A program may load Python later. Looking is slow, so one that never does is asked ever more rarely. */
static void find_loaded_python(void) {
    static __thread uint64_t calls __attribute__((tls_model("initial-exec")));
    calls++;
    if (!(calls & (calls - 1))) find_python();
}

/* The kernel reads the new mask before it rejects the operation. */
static bool is_mapped(const char *address) {
    return address && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) < 0 && errno != EFAULT;
}

static bool is_whole(const char *object, size_t size) { return is_mapped(object) && is_mapped(object + size - 8); }

static bool is_whole_code(const char *code, const Layout *layout) {
    return is_whole(code, layout->code_size) && FIELD(void *, code, OBJECT_TYPE) == python.code_type &&
           is_whole(FIELD(char *, code, layout->file), layout->ascii_size) &&
           is_whole(FIELD(char *, code, layout->name), layout->ascii_size);
}

static const char *own_state(void) { return python.is_running() ? python.this_thread() : NULL; }

static const char *pointer_in(const char *holder, size_t offset, bool suspect) {
    return holder && (!suspect || is_mapped(holder + offset)) ? FIELD(char *, holder, offset) : NULL;
}

static int32_t instruction_of(const char *frame, const char *code, const Layout *layout) {
    if (layout == &layouts[0]) return 2 * FIELD(int32_t, frame, layout->instruction);
    return (int32_t)(FIELD(char *, frame, layout->instruction) - (code + layout->code_size));
}

static const char *top_frame(const char *state, bool suspect) {
    const char *holder = python.layout->cframe ? pointer_in(state, python.layout->cframe, suspect) : state;
    return pointer_in(holder, python.layout->top_frame, suspect);
}

static const char *code_of(const char *frame, const Layout *layout) {
    return (char *)(FIELD(uintptr_t, frame, layout->code) & ~(uintptr_t)REFERENCE_TAGS);
}

static size_t walk(const char *state, LiveFrame *frames, size_t capacity, bool suspect) {
    const Layout *layout = python.layout;
    size_t count = 0;
    const char *frame = top_frame(state, suspect);
    /* Shutting down frees the frames of daemon threads, so the walk stops as soon as that begins. */
    for (size_t steps = 0; frame && count < capacity && steps < 2 * capacity && python.is_running(); steps++) {
        if (suspect && !is_whole(frame, larger(layout->instruction, layout->owner) + 8)) break;
        if (!layout->owner || FIELD(uint8_t, frame, layout->owner) < FIRST_SHIM_OWNER) {
            const char *code = code_of(frame, layout);
            if (suspect && !is_whole_code(code, layout)) break;
            frames[count++] = (LiveFrame){frame, code, instruction_of(frame, code, layout), list_code(code)};
        }
        frame = FIELD(char *, frame, layout->caller);
    }
    return count;
}

size_t python_frames(LiveFrame *frames, size_t capacity, bool suspect) {
    return LOAD(python.layout) ? walk(own_state(), frames, capacity, suspect) : 0;
}

size_t python_frames_of(const Thread *thread, LiveFrame *frames, size_t capacity) {
    if (!LOAD(python.layout) || !python.is_running()) return 0;
    return walk(thread == &this_thread ? own_state() : LOAD(thread->python_state), frames, capacity, true);
}

int python_minor(void) { return OLDEST_MINOR + (int)(python.layout - layouts); }

LiveText python_compact_text(const char *text, uint32_t state, size_t count) {
    const char *characters = text + (state & TEXT_IS_ASCII ? python.layout->ascii_size : python.layout->compact_size);
    return (LiveText){state & TEXT_IS_COMPACT ? characters : NULL, count, state >> TEXT_WIDTH_SHIFT & TEXT_WIDTH_MASK};
}

static LiveText text_of(const char *text) {
    LiveText found = python_compact_text(text, FIELD(uint32_t, text, TEXT_STATE), FIELD(size_t, text, TEXT_LENGTH));
    /* An instance of a subclass of str keeps its characters elsewhere. */
    if (!found.characters) found.characters = FIELD(char *, text, python.layout->compact_size);
    return found;
}

LiveText python_function(const LiveFrame *frame) { return text_of(FIELD(char *, frame->code, python.layout->name)); }
LiveText python_file(const LiveFrame *frame) { return text_of(FIELD(char *, frame->code, python.layout->file)); }
int python_line(const LiveFrame *frame) { return python.line_at(frame->code, frame->instruction); }
const char *python_variables(const LiveFrame *frame) { return frame->frame + python.layout->variables; }

static bool ends_with(LiveText text, const char *end) {
    size_t length = strlen(end);
    if (text.count < length) return false;
    for (size_t i = 0; i < length; i++) {
        uint32_t character = 0;
        memcpy(&character, (const char *)text.characters + (text.count - length + i) * text.width, text.width);
        if (character != (uint8_t)end[i]) return false;
    }
    return true;
}

void python_note_code(const LiveFrame *frame) {
    static const char NAME[] = "_call_impl";
    LiveText name = python_function(frame);
    if (name.count != strlen(NAME) || !ends_with(name, NAME)) return;
    if (ends_with(python_file(frame), "/torch/nn/modules/module.py") && EXCHANGE(python.module_call, frame->code) != frame->code)
        ADD(python.generation, 1);
}

/* An argument that an inner function uses is in a cell, which 3.10 keeps after the locals. */
static size_t slot_of_first_argument(const char *code) {
    const intptr_t *arguments = python.layout == &layouts[0] ? FIELD(intptr_t *, code, CODE_CELL_ARGUMENTS) : NULL;
    for (size_t i = 0; arguments && i < FIELD(size_t, FIELD(char *, code, CODE_CELL_NAMES), TUPLE_LENGTH); i++)
        if (arguments[i] == 0) return FIELD(uint32_t, code, CODE_LOCAL_COUNT) + i;
    return 0;
}

static uintptr_t first_argument(const char *frame, const char *code) {
    uintptr_t self = FIELD(uintptr_t, frame, python.layout->variables + 8 * slot_of_first_argument(code));
    self &= ~(uintptr_t)REFERENCE_TAGS;
    return self && FIELD(void *, self, OBJECT_TYPE) == python.cell_type ? FIELD(uintptr_t, self, CELL_CONTENT) : self;
}

uint64_t python_owner(const LiveFrame *frame) {
    return frame->code == LOAD(python.module_call) ? first_argument(frame->frame, frame->code) : 0;
}

/* Where the thread's frames lay the last time, outermost first, and how deep a stack was by its top frame. */
static __thread struct {
    uint8_t depth, depths[128];
    const char *frames[128];
} before __attribute__((tls_model("initial-exec")));

static uint64_t mixed(uint64_t hash, uint64_t a, uint64_t b) {
    return (hash << 7 | hash >> 57) + hash_with(a << 32 | a >> 32, b);
}

/* Going on from the remembered address, when that is the same, lets the processor read all the frames at once. */
static const char *foreseen(const char *frame, const char **remembered) {
    const char *guess = *remembered;
    uintptr_t difference = (uintptr_t)guess ^ (uintptr_t)frame;
    __asm__("" : "+r"(difference)); /* or the compiler would see that either will do */
    if (__builtin_expect(!difference, 1)) return guess;
    return *remembered = frame;
}

uint64_t python_fingerprint(void) {
    if (!LOAD(python.layout)) find_loaded_python();
    if (!LOAD(python.layout)) return 0;
    const Layout copy = *python.layout, *layout = &copy;
    const char *state = own_state(), *frame = top_frame(state, false), *module_call = LOAD(python.module_call);
    STORE(this_thread.python_state, frame ? state : NULL);
    uint8_t *depth = &before.depths[hash_with(0, (uintptr_t)frame) % COUNT(before.depths)];
    uint64_t hash = LOAD(python.generation);
    size_t steps = 0;
    for (size_t expected = *depth; frame && steps < 2 * MAX_PYTHON_FRAMES; frame = FIELD(char *, frame, layout->caller)) {
        frame = foreseen(frame, &before.frames[(expected - ++steps) % COUNT(before.frames)]);
        const char *code = code_of(frame, layout);
        uint64_t subject = code == module_call ? first_argument(frame, code) : (uintptr_t)code;
        hash = mixed(hash, subject, FIELD(uint64_t, frame, layout->instruction));
    }
    before.depth = *depth = (uint8_t)steps;
    return hash;
}

void python_expect_fingerprint(void) {
    const Layout *layout = LOAD(python.layout);
    for (size_t i = smaller(before.depth, COUNT(before.frames)); layout && i--;) {
        __builtin_prefetch(before.frames[i] + layout->caller);
        __builtin_prefetch(before.frames[i] + layout->instruction);
    }
}
