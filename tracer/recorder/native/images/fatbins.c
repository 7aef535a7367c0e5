#include "images/fatbins.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "images/unpacking.h"

enum { MAGIC = 0xBA55ED50, ENTRY_VERSION = 0x101, KIND_PTX = 1, KIND_CUBIN = 2, KIND_LINK_TIME = 8 };
enum { FOR_64_BIT_LINUX = 0x11, OLD_PACKING = 0x1000, LZ4 = 0x2000, ZSTD = 0x8000, ONE_ARCHITECTURE = 0x100000 };
static const char OPTION[] = " --make-errors-visible-at-exit ";

typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} Fatbin;

/* Offsets count from the start of the entry. */
typedef struct __attribute__((packed)) {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, options; /* the offset of a Span, or 0 */
    uint16_t minor, major;
    uint32_t architecture, name_offset, name_size;
    uint64_t flags, unused, unpacked_size;
} Entry;

typedef struct __attribute__((packed)) {
    uint32_t offset, size;
} Span;

typedef struct {
    Bytes bytes;
    bool failed;
} Writer;

bool is_fatbin(const void *image) { return !strncmp(image, (const char *)&(uint32_t){MAGIC}, sizeof(uint32_t)); }

static const uint8_t *payload_of(const Entry *entry) { return (const uint8_t *)entry + entry->header_size; }

/* The first entry when `previous` is NULL. NULL at the end, and at an entry that does not fit. */
static const Entry *next_entry(const Fatbin *fatbin, const Entry *previous) {
    const uint8_t *first = (const uint8_t *)fatbin + fatbin->header_size;
    const Entry *entry = (const Entry *)(previous ? payload_of(previous) + previous->size : first);
    size_t left = fatbin->size - (size_t)((const uint8_t *)entry - first);
    bool is_whole = left >= sizeof *entry && entry->header_size >= sizeof *entry && entry->header_size <= left &&
                    entry->size <= left - entry->header_size && entry->packed_size <= entry->size;
    return is_whole ? entry : NULL;
}

#define EACH_ENTRY(entry, fatbin) (const Entry *entry = NULL; (entry = next_entry(fatbin, entry));)

static bool runs_on(const Entry *entry, int architecture) {
    int own = (int)entry->architecture;
    if (own > architecture || (entry->flags & ONE_ARCHITECTURE && own != architecture)) return false;
    return entry->kind == KIND_PTX || (entry->kind == KIND_CUBIN && own / 10 == architecture / 10);
}

static bool runs_on_any(const Entry *entry, const Targets *targets) {
    for (size_t i = 0; i < targets->count; i++)
        if (runs_on(entry, targets->architectures[i])) return true;
    return false;
}

bool fatbin_needs_compiling(const void *fatbin, const Targets *targets) {
    for (size_t i = 0; i < targets->count; i++) {
        bool has_cubin = false;
        for EACH_ENTRY(entry, fatbin) has_cubin |= entry->kind == KIND_CUBIN && runs_on(entry, targets->architectures[i]);
        if (!has_cubin) return true;
    }
    return false;
}

/* Appends `data`, and zeros up to a multiple of 8 bytes. Returns where it went. */
static size_t put(Writer *writer, const void *data, size_t size) {
    size_t at = writer->bytes.size, padded = round_up(size, 8);
    uint8_t *longer = writer->failed ? NULL : realloc(writer->bytes.start, at + padded);
    if (!longer) return writer->failed = true, 0;
    writer->bytes = (Bytes){longer, at + padded};
    memcpy(longer + at, data, size);
    memset(longer + at + size, 0, padded - size);
    return at;
}

static Bytes finish(Writer *writer) {
    if (writer->failed) return free(writer->bytes.start), (Bytes){0};
    ((Fatbin *)writer->bytes.start)->size = writer->bytes.size - sizeof(Fatbin);
    return writer->bytes;
}

static Writer begin(void) {
    Writer writer = {0};
    put(&writer, &(Fatbin){MAGIC, 1, sizeof(Fatbin), 0}, sizeof(Fatbin));
    return writer;
}

/* `*unpacked` is for the caller to free. */
static Bytes contents_of(const Entry *entry, uint8_t **unpacked) {
    *unpacked = NULL;
    if (!(entry->flags & (LZ4 | ZSTD))) return (Bytes){entry->flags & OLD_PACKING ? NULL : (uint8_t *)payload_of(entry), entry->size};
    Bytes contents = unpack(entry->flags & ZSTD ? PACKED_ZSTD : PACKED_LZ4, payload_of(entry), entry->packed_size, entry->unpacked_size);
    *unpacked = contents.start;
    return contents;
}

static void put_cubin(Writer *writer, const Entry *entry, const Targets *targets) {
    uint8_t *unpacked;
    Bytes contents = contents_of(entry, &unpacked);
    Bytes cubin = contents.start ? cubin_with_barriers(contents.start, contents.size) : (Bytes){0};
    free(unpacked);
    writer->failed |= !cubin.start;
    size_t at = put(writer, entry, entry->header_size), payload = put(writer, cubin.start, cubin.size);
    if (!writer->failed) {
        Entry *copy = (Entry *)(writer->bytes.start + at);
        copy->header_size = (uint32_t)(payload - at);
        copy->size = writer->bytes.size - payload;
        copy->flags &= ~(uint64_t)(LZ4 | ZSTD);
        copy->unpacked_size = copy->packed_size = 0;
        cubin_list_functions(cubin, targets->has_barriers);
    }
    free(cubin.start);
}

/* The driver passes an entry's options on to its compiler. */
static void put_ptx(Writer *writer, const Entry *entry, const void *payload) {
    Span old = {0, 0};
    if (entry->options && entry->options <= entry->header_size - sizeof old) old = *(const Span *)((const char *)entry + entry->options);
    char *options = (uint64_t)old.offset + old.size <= entry->header_size ? malloc(old.size + sizeof OPTION) : NULL;
    writer->failed |= !options;
    if (!options) return;
    const char *theirs = (const char *)entry + old.offset;
    strcpy(mempcpy(options, theirs, strnlen(theirs, old.size)), OPTION);
    size_t at = put(writer, entry, entry->header_size), span = put(writer, &old, sizeof old);
    size_t text = put(writer, options, strlen(options) + 1), start = put(writer, payload, entry->size);
    if (!writer->failed) {
        Entry *copy = (Entry *)(writer->bytes.start + at);
        *(Span *)(writer->bytes.start + span) = (Span){(uint32_t)(text - at), (uint32_t)strlen(options)};
        copy->options = (uint32_t)(span - at);
        copy->header_size = (uint32_t)(start - at);
        copy->size = writer->bytes.size - start;
    }
    free(options);
}

/* The word after the next `directive`, and its length; NULL when there is none. */
static const char *word_after(const char *directive, const char *text, const char *end, size_t *length) {
    const char *word = memmem(text, (size_t)(end - text), directive, strlen(directive));
    if (!word) return NULL;
    for (word += strlen(directive); word < end && isspace((unsigned char)*word);) word++;
    for (*length = 0; word + *length < end && word[*length] && !strchr("(, \t\r\n", word[*length]);) ++*length;
    return word;
}

void ptx_list_kernels(Bytes ptx, void (*visit)(const char *, size_t)) {
    size_t length;
    const char *name = (const char *)ptx.start, *end = name + ptx.size;
    while ((name = word_after(".entry", name, end, &length))) visit(name, length);
}

static void list_entry(const Entry *entry, const Targets *targets) {
    uint8_t *unpacked;
    Bytes ptx = contents_of(entry, &unpacked);
    if (ptx.start) ptx_list_kernels(ptx, targets->has_barriers);
    free(unpacked);
}

static bool fits(const Fatbin *fatbin, size_t limit) {
    return limit >= sizeof *fatbin && fatbin->header_size <= limit && fatbin->size <= limit - fatbin->header_size;
}

/* The driver takes a cubin before any PTX, and then the code that is most particular to its GPU. */
static uint64_t preference(const Entry *entry) {
    return (uint64_t)(entry->kind == KIND_CUBIN) << 33 | (uint64_t)entry->architecture << 1 | !!(entry->flags & ONE_ARCHITECTURE);
}

Bytes fatbin_code_for(const void *fatbin, size_t limit, int architecture, size_t most) {
    const Entry *best = NULL;
    if (!fits(fatbin, limit)) return (Bytes){0};
    for EACH_ENTRY(entry, fatbin)
        if (runs_on(entry, architecture) && (!best || preference(entry) > preference(best))) best = entry;
    if (!best || larger(best->size, best->unpacked_size) > most) return (Bytes){0};
    uint8_t *unpacked;
    Bytes contents = contents_of(best, &unpacked);
    return unpacked ? contents : copy_of(contents);
}

/* Code for other GPUs is left out. An entry of an unknown kind might refer to it, or be what the driver runs. */
Bytes fatbin_with_barriers(const void *image, size_t limit, const Targets *targets) {
    const Fatbin *fatbin = image;
    if (!fits(fatbin, limit)) return (Bytes){0};
    bool is_compiled = fatbin_needs_compiling(fatbin, targets);
    Writer writer = begin();
    for EACH_ENTRY(entry, fatbin) {
        writer.failed |= entry->kind != KIND_PTX && entry->kind != KIND_CUBIN && (entry->kind != KIND_LINK_TIME || is_compiled);
        if (writer.failed || !runs_on_any(entry, targets)) continue;
        if (entry->kind == KIND_CUBIN) put_cubin(&writer, entry, targets);
        else put_ptx(&writer, entry, payload_of(entry));
    }
    writer.failed |= writer.bytes.size == sizeof *fatbin;
    for EACH_ENTRY(entry, fatbin)
        if (!writer.failed && is_compiled && entry->kind == KIND_PTX && runs_on_any(entry, targets)) list_entry(entry, targets);
    return finish(&writer);
}

static const char *read_number(const char *digits, uint16_t *number) {
    for (*number = 0; isdigit((unsigned char)*digits); digits++) *number = (uint16_t)(*number * 10 + *digits - '0');
    return digits;
}

Bytes fatbin_of_ptx(const char *ptx, const Targets *targets) {
    size_t size = strlen(ptx), length;
    const char *version = word_after(".version", ptx, ptx + size, &length), *target = word_after(".target", ptx, ptx + size, &length);
    uint16_t major, minor, architecture;
    if (!version || !target || strncmp(target, "sm_", 3) || *(version = read_number(version, &major)) != '.') return (Bytes){0};
    read_number(version + 1, &minor);
    char suffix = *read_number(target + 3, &architecture);
    Entry entry = {.kind = KIND_PTX, .version = ENTRY_VERSION, .header_size = sizeof entry, .size = size + 1,
                   .minor = minor, .major = major, .architecture = architecture,
                   .flags = FOR_64_BIT_LINUX | (suffix == 'a' ? ONE_ARCHITECTURE : 0)};
    if ((suffix != 'a' && isalpha((unsigned char)suffix)) || !runs_on_any(&entry, targets)) return (Bytes){0};
    Writer writer = begin();
    put_ptx(&writer, &entry, ptx);
    if (!writer.failed) ptx_list_kernels((Bytes){(uint8_t *)ptx, size}, targets->has_barriers);
    return finish(&writer);
}
