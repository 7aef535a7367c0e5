/* No instruction moves, so offsets, relocations and line tables stay right: an EXIT becomes a branch to
 * a stub in the padding that follows the function. The branch is never predicated, as compilers assume
 * that a warp stays converged across a predicated EXIT; the stub then holds the predicate. */
#include "exit_barriers.h"

#include <elf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { FATBIN_MAGIC = 0xBA55ED50, WRAPPER_MAGIC = 0x466243B1, ENTRY_CUBIN = 2, MAX_IMAGE_BYTES = 16 << 20 };
enum { OLDEST_MAJOR = 7, NEWEST_MAJOR = 9, STUB_SIZE = 2 };
enum { OPCODE = 0xFFF, PREDICATE = 0xF000, ALWAYS = 0x7000 };
enum { EXIT = 0x94D, BRA = 0x947, NOP = 0x918, ST = 0x385, ST_UNIFORM = 0x985, STG = 0x386, STG_UNIFORM = 0x986 };
enum { RED = 0x98E, RED_FLOAT = 0x9A6 };

typedef struct __attribute__((packed)) {
    uint64_t low, high;
} Instruction;

typedef struct {
    uint32_t magic, version;
    const void *fatbin, *linked;
} Wrapper;

typedef struct __attribute__((packed)) {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} Fatbin;

typedef struct __attribute__((packed)) {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, unused, format, architecture;
} Entry;

static const uint64_t SCHEDULING = ~0ull << 41, PLAIN_BRANCH = 0x03800000, SETTLED = 0x000FEA0000000000;
static const Instruction ERRBAR = {0x79AB, 0x000FEC0000000000};

static Instruction branch(size_t from, size_t to, uint64_t scheduling, int major) {
    int64_t bytes = ((int64_t)to - (int64_t)from - 1) * (int64_t)sizeof(Instruction);
    uint64_t bits = (uint64_t)bytes, sign = bytes < 0 ? 0x3FFFF : 0;
    uint64_t target = major >= 9 ? (bits >> 2 & 0xFF) << 16 | bits >> 10 << 34 : bits << 32;
    return (Instruction){BRA | ALWAYS | target, scheduling | PLAIN_BRANCH | sign};
}

static bool is_store(Instruction instruction) {
    uint64_t opcode = instruction.low & OPCODE;
    return opcode == ST || opcode == ST_UNIFORM || opcode == STG || opcode == STG_UNIFORM || opcode == RED ||
           opcode == RED_FLOAT;
}

static bool is_exit(Instruction instruction) {
    return (instruction.low & ~(uint64_t)PREDICATE) == EXIT && (instruction.high & ~SCHEDULING) == PLAIN_BRANCH;
}

/* Where the padding starts: a branch to itself that nothing reaches, and then only NOPs. */
static size_t padding_start(const Instruction *code, size_t length, int major) {
    size_t start = length;
    while (start && (code[start - 1].low & OPCODE) == NOP) start--;
    return start && code[start - 1].low == branch(0, 0, 0, major).low ? start - 1 : length;
}

static size_t put_stub(Instruction *code, size_t at, Instruction exit) {
    code[at++] = ERRBAR;
    code[at++] = (Instruction){exit.low, SETTLED | PLAIN_BRANCH};
    return at;
}

/* False when some exit after a store is left as it was. */
static bool patch_function(Instruction *code, size_t length, int major) {
    size_t end = padding_start(code, length, major);
    size_t first_store = 0, free_slot = end;
    while (first_store < end && !is_store(code[first_store])) first_store++;
    if (first_store == end) return true;
    if (length - end < STUB_SIZE) return false;

    free_slot = put_stub(code, free_slot, (Instruction){EXIT | ALWAYS, 0});
    bool whole = true;
    for (size_t at = end; at--;) {
        if (!is_exit(code[at])) continue;
        Instruction exit = code[at];
        if ((exit.low & PREDICATE) == ALWAYS) {
            code[at] = branch(at, end, exit.high & SCHEDULING, major);
        } else if (at > first_store && length - free_slot > STUB_SIZE) {
            code[at] = branch(at, free_slot, exit.high & SCHEDULING, major);
            free_slot = put_stub(code, free_slot, exit);
            code[free_slot] = branch(free_slot, at + 1, SETTLED, major);
            free_slot++;
        } else if (at > first_store) {
            whole = false;
        }
    }
    return whole;
}

static Elf64_Ehdr header_of(const uint8_t *cubin) {
    Elf64_Ehdr header;
    return memcpy(&header, cubin, sizeof header), header;
}

static bool is_cubin_for(const uint8_t *image, int major) {
    if (memcmp(image, ELFMAG, SELFMAG)) return false;
    Elf64_Ehdr header = header_of(image);
    unsigned architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF;
    return header.e_machine == EM_CUDA && header.e_type == ET_EXEC && (int)architecture / 10 == major;
}

static Elf64_Shdr section_of(const uint8_t *cubin, size_t index) {
    Elf64_Shdr section;
    return memcpy(&section, cubin + header_of(cubin).e_shoff + index * sizeof section, sizeof section), section;
}

/* The driver is given no size either, so it trusts these same fields. */
static size_t cubin_size(const uint8_t *cubin) {
    Elf64_Ehdr header = header_of(cubin);
    size_t size = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    size_t table_end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    if (table_end > size) size = table_end;
    return header.e_shnum ? size : SIZE_MAX;
}

static void patch_cubin(uint8_t *cubin, size_t size, int major, BarrierCount *count) {
    for (size_t index = 0; index < header_of(cubin).e_shnum; index++) {
        Elf64_Shdr section = section_of(cubin, index);
        if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_EXECINSTR)) continue;
        bool inside = section.sh_offset <= size && section.sh_size <= size - section.sh_offset;
        Instruction *code = (Instruction *)(cubin + section.sh_offset);
        if (inside && patch_function(code, section.sh_size / sizeof *code, major)) count->patched++;
        else count->unpatched++;
    }
}

/* The entries that this GPU could run and that are not compressed. They are patched if `count` is given. */
static size_t visit_entries(uint8_t *fatbin, size_t size, int major, BarrierCount *count) {
    size_t found = 0;
    for (size_t at = ((const Fatbin *)fatbin)->header_size; at + sizeof(Entry) <= size;) {
        const Entry *entry = (const Entry *)(fatbin + at);
        at += entry->header_size;
        if (entry->header_size < sizeof(Entry) || at > size || entry->size > size - at) break;
        bool is_runnable = entry->kind == ENTRY_CUBIN && (int)entry->architecture / 10 == major;
        if (is_runnable && entry->size >= sizeof(Elf64_Ehdr) && is_cubin_for(fatbin + at, major) &&
            cubin_size(fatbin + at) <= entry->size) {
            found++;
            if (count) patch_cubin(fatbin + at, entry->size, major, count);
        } else if (is_runnable && count) {
            count->unpatched++;
        }
        at += entry->size;
    }
    return found;
}

static uint32_t magic_of(const void *image) {
    uint32_t magic = 0;
    /* PTX is text, and may end within four bytes. */
    return memcpy(&magic, image, strnlen(image, sizeof magic)), magic;
}

void *with_exit_barriers(const void *image, int major, BarrierCount *count) {
    const Wrapper *wrapper = magic_of(image) == WRAPPER_MAGIC ? image : NULL;
    const uint8_t *code = wrapper ? wrapper->fatbin : image;
    bool is_known = major >= OLDEST_MAJOR && major <= NEWEST_MAJOR, is_fat = magic_of(code) == FATBIN_MAGIC;
    size_t size = SIZE_MAX;
    if (is_fat) size = ((const Fatbin *)code)->header_size + ((const Fatbin *)code)->size;
    else if (magic_of(code) == magic_of(ELFMAG) && is_cubin_for(code, major)) size = cubin_size(code);

    size_t lead = wrapper ? 64 : 0;
    bool worth_copying = is_known && size <= MAX_IMAGE_BYTES;
    worth_copying = worth_copying && (!is_fat || visit_entries((uint8_t *)code, size, major, NULL));
    uint8_t *copy = worth_copying ? malloc(lead + size) : NULL;
    if (!copy) {
        count->unpatched++;
        return NULL;
    }
    memcpy(copy + lead, code, size);
    if (is_fat) visit_entries(copy + lead, size, major, count);
    else patch_cubin(copy + lead, size, major, count);
    if (wrapper) *(Wrapper *)copy = (Wrapper){wrapper->magic, wrapper->version, copy + lead, wrapper->linked};
    return copy;
}
