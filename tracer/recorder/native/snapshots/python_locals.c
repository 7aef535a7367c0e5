/* Other threads may change or free any object meanwhile, so each is read through the kernel, where a bad
 * pointer only reads as zero. Nothing here takes the GIL or runs Python code.
 *
 * A record is a Record and its text in UTF-32. A frame is a FILE_AT_LINE, a FUNCTION, and its numbers. */
#include "snapshots/python_locals.h"

#include <string.h>

#include "base/table.h"
#include "python/runtime.h"
#include "snapshots/frames_memory.h"

typedef enum { FILE_AT_LINE = 'L', FUNCTION = 'N', POSITIVE = '+', NEGATIVE = '-', REAL = 'f' } Kind;

typedef struct {
    uint32_t kind, length;
    uint64_t value;
} Record;

enum { MAX_FRAMES = 128, MAX_NUMBERS = 200, MAX_ELEMENTS = 8, MAX_ENTRIES = 1024, MAX_READS = 20000, MAX_NAME = 100 };

/* Offsets and flags that all these releases share. */
enum { TYPE = 8, SIZE = 16, CONTENT = 16, DIGITS = 24, DIGIT_BITS = 30, LIST_ITEMS = 24, DICT_KEYS = 32, DICT_VALUES = 40 };
enum { TYPE_NAME = 24, TYPE_BASIC_SIZE = 32, TYPE_FLAGS = 168, TYPE_DICT_OFFSET = 288, MANAGED_DICT = -24 };
enum { ARRAY_RANK = 24, ARRAY_SHAPE = 32 }; /* NumPy's */
enum { HAS_INLINE_VALUES = 1 << 2, HAS_MANAGED_DICT = 1 << 4, IS_HEAP_TYPE = 1 << 9, IS_INT = 1 << 24, IS_LIST = 1 << 25 };
enum { IS_TUPLE = 1 << 26, IS_TEXT = 1 << 28, IS_DICT = 1 << 29, IS_TYPE_BIT = 31, CODE_IS_FUNCTION = 1 };

typedef struct {
    uint16_t globals, locals;             /* in a frame */
    uint16_t flags, names, fast_names[3]; /* in a code object */
    uint16_t tuple_items, shared_keys, values_head;
} Layout;

static const Layout layouts[] = {
    {48, 56, 36, 64, {72, 88, 80}, 24, 0, 0}, /* 3.10 */
    {8, 24, 48, 32, {96}, 24, 872, 0},         /* 3.11 */
    {24, 40, 48, 32, {96}, 24, 880, 0},        /* 3.12 */
    {24, 40, 48, 32, {96}, 24, 880, 8},        /* 3.13 */
    {24, 40, 48, 32, {96}, 32, 880, 8},        /* 3.14 */
    {24, 40, 48, 32, {96}, 32, 888, 8},        /* 3.15 */
};

typedef uintptr_t Object;

static const Layout *layout(void) { return &layouts[python_minor() - 10]; }

/* `address` is a multiple of `size`, which is at most 8. */
static uint64_t peek(PythonLocals *to, uintptr_t address, size_t size) {
    uintptr_t start = address - address % PYTHON_LINE_BYTES;
    size_t line = hash_with(0, start) % PYTHON_LINES;
    uint64_t value = 0;
    if (address < PAGE || address % size) return 0;
    if (to->cached[line] != start) {
        to->cached[line] = to->reads++ < MAX_READS && read_safely(to->lines[line], start, PYTHON_LINE_BYTES) ? start : 0;
        if (!to->cached[line]) return 0;
    }
    memcpy(&value, to->lines[line] + (address - start), size);
    return value;
}

static uint64_t word(PythonLocals *to, uintptr_t address) { return peek(to, address, 8); }
static uint64_t flags_of(PythonLocals *to, Object object) { return word(to, word(to, object + TYPE) + TYPE_FLAGS); }

static bool is_a(PythonLocals *to, Object object, const char *type) {
    uintptr_t name = word(to, word(to, object + TYPE) + TYPE_NAME);
    for (; peek(to, name, 1) == (uint8_t)*type; name++)
        if (!*type++) return true;
    return false;
}

/* Records */

static void append(PythonLocals *to, const char *text) {
    while (*text && to->length < COUNT(to->text)) to->text[to->length++] = (uint8_t)*text++;
}

static void append_characters(PythonLocals *to, LiveText text) {
    for (size_t i = 0; text.width && text.width <= 4 && i < text.count && to->length < COUNT(to->text); i++)
        to->text[to->length++] = (uint32_t)peek(to, (uintptr_t)text.characters + i * text.width, text.width);
}

/* False for what is no name, and for the interpreter's own. */
static bool append_name(PythonLocals *to, Object name) {
    if (!(flags_of(to, name) & IS_TEXT)) return false;
    LiveText text = python_compact_text((const char *)name, (uint32_t)peek(to, name + TEXT_STATE, 4), word(to, name + SIZE));
    if (!text.characters || text.count > MAX_NAME) return false;
    const uint32_t *start = to->text + to->length;
    append_characters(to, text);
    return to->text + to->length > start && (to->text + to->length < start + 2 || start[0] != '_' || start[1] != '_');
}

/* Once the reads are spent, everything would seem to be zero. */
static bool add_record(PythonLocals *to, Kind kind, uint64_t value) {
    size_t bytes = to->length * sizeof *to->text;
    if (to->reads >= MAX_READS || to->size + sizeof(Record) + bytes > sizeof to->records) return to->reads = MAX_READS, false;
    memcpy(to->records + to->size, &(Record){kind, (uint32_t)to->length, value}, sizeof(Record));
    memcpy(to->records + to->size + sizeof(Record), to->text, bytes);
    to->size += sizeof(Record) + bytes;
    return true;
}

static void add_number(PythonLocals *to, Kind kind, uint64_t value) {
    if (to->numbers++ < MAX_NUMBERS) add_record(to, kind, value);
}

static void add_signed(PythonLocals *to, int64_t value) {
    add_number(to, value < 0 ? NEGATIVE : POSITIVE, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Values. Each function leaves the text as it found it. */

static void add_int(PythonLocals *to, Object object) {
    uint64_t head = word(to, object + SIZE), magnitude = 0;
    bool is_tagged = python_minor() >= 12, is_negative = is_tagged ? (head & 3) == 2 : (int64_t)head < 0;
    uint64_t digits = is_tagged ? head >> 3 : is_negative ? -head : head;
    if (digits > 3) return;
    while (digits--) {
        if (magnitude >> (64 - DIGIT_BITS)) return;
        magnitude = magnitude << DIGIT_BITS | peek(to, object + DIGITS + 4 * digits, 4);
    }
    add_number(to, is_negative ? NEGATIVE : POSITIVE, magnitude);
}

static void add_scalar(PythonLocals *to, Object object) {
    if (flags_of(to, object) & IS_INT) add_int(to, object);
    else if (is_a(to, object, "float") || is_a(to, object, "numpy.float64")) add_number(to, REAL, word(to, object + CONTENT));
    else if (is_a(to, object, "numpy.int64")) add_signed(to, (int64_t)word(to, object + CONTENT));
    else if (is_a(to, object, "numpy.int32")) add_signed(to, (int32_t)peek(to, object + CONTENT, 4));
}

static void append_index(PythonLocals *to, size_t length, size_t index) {
    to->length = length;
    append(to, (char[]){'[', (char)('0' + index), ']', 0});
}

static void add_sequence(PythonLocals *to, uintptr_t items, size_t count) {
    size_t length = to->length;
    append(to, ".size()");
    add_number(to, POSITIVE, count);
    for (size_t i = 0; count <= MAX_ELEMENTS && i < count; i++) append_index(to, length, i), add_scalar(to, word(to, items + 8 * i));
    to->length = length;
}

static void add_shape(PythonLocals *to, Object array) {
    size_t length = to->length, rank = peek(to, array + ARRAY_RANK, 4);
    append(to, ".shape");
    for (size_t i = 0, stem = to->length; rank <= MAX_ELEMENTS && i < rank; i++)
        append_index(to, stem, i), add_number(to, POSITIVE, word(to, word(to, array + ARRAY_SHAPE) + 8 * i));
    to->length = length;
}

static void add_value(PythonLocals *to, Object object) {
    uint64_t flags = flags_of(to, object);
    if (flags & IS_TUPLE) add_sequence(to, object + layout()->tuple_items, word(to, object + SIZE));
    else if (flags & IS_LIST) add_sequence(to, word(to, object + LIST_ITEMS), word(to, object + SIZE));
    else if (is_a(to, object, "numpy.ndarray")) add_shape(to, object);
    else add_scalar(to, object);
}

/* Namespaces */

typedef void Add(PythonLocals *to, Object object);

static void add_named(PythonLocals *to, Object name, Object object, Add *add) {
    size_t length = to->length;
    if (object && to->numbers < MAX_NUMBERS && append_name(to, name)) add(to, object);
    to->length = length;
}

/* A dictionary's entries. Where its keys are shared with others, the `values` lie apart. */
typedef struct {
    uintptr_t first_key, values;
    size_t count, stride;
} Entries;

static Entries entries_in(PythonLocals *to, uintptr_t keys, uintptr_t values) {
    if (values) values += layout()->values_head;
    if (python_minor() == 10) {
        size_t slots = word(to, keys + 8), index_bytes = slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
        return (Entries){keys + 40 + index_bytes + 8, values, smaller(word(to, keys + 32), MAX_ENTRIES), 24};
    }
    size_t index_bytes = (size_t)1 << peek(to, keys + 9, 1) % 64, hash_bytes = peek(to, keys + 10, 1) ? 0 : 8;
    return (Entries){keys + 32 + index_bytes + hash_bytes, values, smaller(word(to, keys + 24), MAX_ENTRIES), 16 + hash_bytes};
}

static Entries entries_of(PythonLocals *to, Object dict) {
    if (!(flags_of(to, dict) & IS_DICT)) return (Entries){0};
    return entries_in(to, word(to, dict + DICT_KEYS), word(to, dict + DICT_VALUES));
}

static Object key_at(PythonLocals *to, Entries entries, size_t i) { return word(to, entries.first_key + i * entries.stride); }

static Object value_at(PythonLocals *to, Entries entries, size_t i) {
    return word(to, entries.values ? entries.values + 8 * i : entries.first_key + i * entries.stride + 8);
}

/* From 3.11 an instance has only its values until something asks for its dictionary. */
static Entries attributes_of(PythonLocals *to, Object object) {
    uint64_t type = word(to, object + TYPE), flags = flags_of(to, object), values = 0;
    if (flags & IS_DICT) return entries_of(to, object);
    if (flags >> IS_TYPE_BIT & 1 || !(flags & IS_HEAP_TYPE || is_a(to, object, "types.SimpleNamespace"))) return (Entries){0};
    if (python_minor() == 10 || !(flags & HAS_MANAGED_DICT)) {
        int64_t offset = (int64_t)word(to, type + TYPE_DICT_OFFSET);
        return offset > 0 ? entries_of(to, word(to, object + (uint64_t)offset)) : (Entries){0};
    }
    Object dict = word(to, object + MANAGED_DICT);
    if (python_minor() == 11) values = word(to, object + MANAGED_DICT - 8);
    else if (python_minor() == 12) values = dict & 1 ? dict + 1 : 0;
    else if (flags & HAS_INLINE_VALUES && !dict) values = object + word(to, type + TYPE_BASIC_SIZE);
    return values ? entries_in(to, word(to, type + layout()->shared_keys), values) : entries_of(to, dict);
}

static void add_attributes(PythonLocals *to, Object object) {
    Entries entries = attributes_of(to, object);
    size_t length = to->length;
    append(to, ".");
    for (size_t i = 0; i < entries.count; i++) add_named(to, key_at(to, entries, i), value_at(to, entries, i), add_value);
    to->length = length;
}

/* Frames */

static bool tuple_has(PythonLocals *to, Object tuple, Object item) {
    for (size_t i = 0, count = smaller(word(to, tuple + SIZE), MAX_ENTRIES); i < count; i++)
        if (word(to, tuple + layout()->tuple_items + 8 * i) == item) return true;
    return false;
}

/* The compiler interns names, so they compare by address. */
static bool names_global(PythonLocals *to, uintptr_t code, Object name) {
    if (!tuple_has(to, word(to, code + layout()->names), name)) return false;
    for (size_t i = 0; i < COUNT(layout()->fast_names) && layout()->fast_names[i]; i++)
        if (tuple_has(to, word(to, code + layout()->fast_names[i]), name)) return false;
    return true;
}

static void add_variables(PythonLocals *to, const LiveFrame *live, Add *add) {
    uintptr_t frame = (uintptr_t)live->frame, code = (uintptr_t)live->code, slot = (uintptr_t)python_variables(live);
    for (size_t group = 0; group < COUNT(layout()->fast_names) && layout()->fast_names[group]; group++) {
        Object names = word(to, code + layout()->fast_names[group]);
        for (size_t i = 0, count = smaller(word(to, names + SIZE), MAX_ENTRIES); i < count; i++, slot += 8) {
            Object object = word(to, slot) & ~(uintptr_t)1; /* from 3.14, the bit marks a borrowed reference */
            if (is_a(to, object, "cell")) object = word(to, object + CONTENT);
            add_named(to, word(to, names + layout()->tuple_items + 8 * i), object, add);
        }
    }
    bool is_function = peek(to, code + layout()->flags, 4) & CODE_IS_FUNCTION;
    Entries entries = entries_of(to, word(to, frame + (is_function ? layout()->globals : layout()->locals)));
    for (size_t i = 0; i < entries.count; i++) {
        Object name = key_at(to, entries, i);
        if (!is_function || names_global(to, code, name)) add_named(to, name, value_at(to, entries, i), add);
    }
}

/* Only to save the reads: the reader decides which frames are the user's. */
static bool is_in_package(const PythonLocals *to) {
    static const uint32_t SITE[] = U"/site-packages/", DIST[] = U"/dist-packages/";
    size_t bytes = to->length * sizeof *to->text, sought = sizeof SITE - sizeof *SITE;
    return memmem(to->text, bytes, SITE, sought) || memmem(to->text, bytes, DIST, sought);
}

void python_locals_read(PythonLocals *to, const Thread *thread) {
    LiveFrame frames[MAX_FRAMES];
    size_t count = python_frames_of(thread, frames, COUNT(frames));
    for (const LiveFrame *frame = frames; frame < frames + count; frame++) {
        int line = python_line(frame);
        to->length = to->numbers = 0;
        append_characters(to, python_file(frame));
        if (line < 0 || is_in_package(to)) continue;
        if (!add_record(to, FILE_AT_LINE, (uint64_t)line)) return;
        to->length = 0;
        append_characters(to, python_function(frame));
        add_record(to, FUNCTION, 0);
        to->length = 0;
        add_variables(to, frame, add_value);
        add_variables(to, frame, add_attributes);
    }
}
