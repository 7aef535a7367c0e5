/* A function with too little padding for its barriers grows, and the rest of the file moves along. Nothing
 * but the ELF tables refers to a place in the file. */
#include "images/cubins.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "images/exit_barriers.h"

enum { MAX_CUBIN_BYTES = 256 << 20, CODE_ALIGNMENT = 128 };
static const char CODE_PREFIX[] = ".text.";

typedef Elf64_Ehdr __attribute__((aligned(1))) Header;
typedef Elf64_Shdr __attribute__((aligned(1))) Section;
typedef Elf64_Phdr __attribute__((aligned(1))) Segment;
typedef Elf64_Sym __attribute__((aligned(1))) Symbol;

typedef struct {
    size_t end, total; /* where a function ended, and the bytes added up to there */
} Growth;

typedef struct {
    Growth *list;
    size_t count;
} Growths;

static Section *sections_of(const uint8_t *cubin) { return (Section *)(cubin + ((const Header *)cubin)->e_shoff); }
static bool is_code(const Section *section) { return section->sh_type == SHT_PROGBITS && section->sh_flags & SHF_EXECINSTR; }
static bool lies_in(size_t size, uint64_t offset, uint64_t length) { return offset <= size && length <= size - offset; }

static int major_of(const Header *header) { return (header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF) / 10; }

Bytes copy_of(Bytes bytes) {
    uint8_t *copy = bytes.start && bytes.size ? malloc(bytes.size) : NULL;
    return copy ? (Bytes){memcpy(copy, bytes.start, bytes.size), bytes.size} : (Bytes){0};
}

/* The driver is given no size either, so it trusts these same fields. */
size_t cubin_size(const uint8_t *cubin, size_t limit) {
    const Header *header = (const Header *)cubin;
    limit = smaller(limit, MAX_CUBIN_BYTES);
    if (limit < sizeof *header || memcmp(cubin, ELFMAG, SELFMAG) || header->e_machine != EM_CUDA || header->e_type != ET_EXEC ||
        header->e_shstrndx >= header->e_shnum)
        return 0;
    size_t segments = header->e_phnum * sizeof(Segment), sections = header->e_shnum * sizeof(Section);
    if (!lies_in(limit, header->e_phoff, segments) || !lies_in(limit, header->e_shoff, sections)) return 0;
    size_t size = larger(header->e_phoff + segments, header->e_shoff + sections);
    for (const Section *section = sections_of(cubin); section < sections_of(cubin) + header->e_shnum; section++) {
        bool has_bytes = section->sh_type == SHT_PROGBITS || section->sh_type == SHT_SYMTAB || section->sh_type == SHT_STRTAB;
        if (has_bytes && !lies_in(limit, section->sh_offset, section->sh_size)) return 0;
        if (has_bytes) size = larger(size, section->sh_offset + section->sh_size);
    }
    return size;
}

/* False unless the functions lie in the file in the order of their sections. */
static bool plan(const uint8_t *cubin, Growths *growths) {
    const Header *header = (const Header *)cubin;
    const Section *sections = sections_of(cubin);
    size_t alignment = CODE_ALIGNMENT, total = 0, end = 0;
    for (size_t i = 0; i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_PROGBITS) alignment = larger(alignment, sections[i].sh_addralign);
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (!is_code(&sections[i])) continue;
        if (sections[i].sh_offset < end) return false;
        end = sections[i].sh_offset + sections[i].sh_size;
        size_t extra = barriers_extra_bytes(cubin + sections[i].sh_offset, sections[i].sh_size, major_of(header));
        if (extra) growths->list[growths->count++] = (Growth){end, total += round_up(extra, alignment)};
    }
    return total <= MAX_CUBIN_BYTES;
}

static size_t moved(Growths growths, size_t offset) {
    size_t low = 0, high = growths.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (growths.list[middle].end <= offset) low = middle + 1;
        else high = middle;
    }
    return offset + (low ? growths.list[low - 1].total : 0);
}

static size_t grown(Growths growths, size_t offset, size_t size) { return moved(growths, offset + size) - moved(growths, offset); }

static void move_tables(uint8_t *copy, Growths growths) {
    Header *header = (Header *)copy;
    header->e_shoff = moved(growths, header->e_shoff);
    header->e_phoff = moved(growths, header->e_phoff);
    Segment *segments = (Segment *)(copy + header->e_phoff);
    for (Segment *segment = segments; segment < segments + header->e_phnum; segment++) {
        size_t added = grown(growths, segment->p_offset, segment->p_filesz) - segment->p_filesz;
        segment->p_offset = moved(growths, segment->p_offset);
        segment->p_filesz += added;
        segment->p_memsz += added;
    }
    for (Section *section = sections_of(copy); section < sections_of(copy) + header->e_shnum; section++) {
        if (is_code(section)) section->sh_size = grown(growths, section->sh_offset, section->sh_size);
        section->sh_offset = moved(growths, section->sh_offset);
    }
}

static void grow_symbols(uint8_t *copy, const Section *table, const Section *before) {
    Symbol *symbols = (Symbol *)(copy + table->sh_offset);
    for (Symbol *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbols; symbol++) {
        size_t index = symbol->st_shndx;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && index < ((Header *)copy)->e_shnum &&
            symbol->st_value + symbol->st_size == before[index].sh_size)
            symbol->st_size += sections_of(copy)[index].sh_size - before[index].sh_size;
    }
}

static void fill(uint8_t *copy, const uint8_t *cubin, size_t size, Growths growths) {
    for (size_t i = 0, from = 0; i <= growths.count; i++) {
        size_t to = i < growths.count ? growths.list[i].end : size;
        memcpy(copy + moved(growths, from), cubin + from, to - from);
        from = to;
    }
    move_tables(copy, growths);
    const Header *header = (const Header *)cubin;
    const Section *before = sections_of(cubin), *after = sections_of(copy);
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (is_code(&after[i])) barriers_insert(copy + after[i].sh_offset, before[i].sh_size, after[i].sh_size, major_of(header));
        if (after[i].sh_type == SHT_SYMTAB) grow_symbols(copy, &after[i], before);
    }
}

Bytes cubin_with_barriers(const uint8_t *cubin, size_t limit) {
    size_t size = cubin_size(cubin, limit);
    if (size && !barriers_are_known_for(major_of((const Header *)cubin))) size = 0;
    Growths growths = {size ? malloc(((const Header *)cubin)->e_shnum * sizeof(Growth)) : NULL, 0};
    Bytes copy = {0};
    if (growths.list && plan(cubin, &growths)) copy.start = malloc(copy.size = moved(growths, size));
    if (copy.start) fill(copy.start, cubin, size, growths);
    free(growths.list);
    return copy;
}

const char *cubin_next_section(Bytes cubin, const char *prefix, size_t *index, size_t *length, Bytes *contents) {
    const Header *header = (const Header *)cubin.start;
    const Section *sections = sections_of(cubin.start), *names = &sections[header->e_shstrndx];
    for (size_t skipped = strlen(prefix); *index < header->e_shnum;) {
        const Section *section = &sections[(*index)++];
        size_t at = names->sh_offset + section->sh_name;
        if (!lies_in(cubin.size, at, skipped) || memcmp(cubin.start + at, prefix, skipped) ||
            !lies_in(cubin.size, section->sh_offset, section->sh_size))
            continue;
        const char *name = (const char *)cubin.start + at + skipped;
        *length = strnlen(name, cubin.size - at - skipped);
        *contents = (Bytes){cubin.start + section->sh_offset, section->sh_size};
        return name;
    }
    return NULL;
}

void cubin_list_functions(Bytes cubin, void (*visit)(const char *, size_t)) {
    const char *name;
    for (size_t index = 0, length; (name = cubin_next_section(cubin, CODE_PREFIX, &index, &length, &(Bytes){0}));) visit(name, length);
}
