#include "stacks/cfi.h"

#include <string.h>

#include "base/modules.h"

enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16, MAX_REMEMBERED = 8 };
enum { UDATA4 = 0x03, PCREL_SDATA4 = 0x1b, DATAREL_SDATA4 = 0x3b }; /* pointer encodings */
enum { UNCHANGED = 0, UNDEFINED = INT32_MIN, COMPUTED, THROUGH_BP }; /* beside offsets, where a register is */
enum { OP_BP_PLUS = 0x76, OP_DEREF = 0x06 };

typedef struct {
    const uint8_t *next, *end;
} Bytes;

typedef struct {
    int64_t base, offset, bp, return_address;
} Row;

typedef struct {
    Row row, initial, remembered[MAX_REMEMBERED];
    size_t depth;
    uintptr_t location;
    uint64_t code_unit;
    int64_t data_unit;
} Machine;

static uint64_t fixed(Bytes *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes->next, size);
    bytes->next += size;
    return value;
}

static int64_t leb128(Bytes *bytes, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *bytes->next++;
        value |= (uint64_t)(byte & 0x7f) << (shift & 63);
        shift += 7;
    } while (byte & 0x80);
    return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value);
}

static int64_t unsigned_leb(Bytes *bytes) { return leb128(bytes, false); }
static int64_t signed_leb(Bytes *bytes) { return leb128(bytes, true); }

static void skip_block(Bytes *bytes) {
    int64_t size = unsigned_leb(bytes);
    bytes->next += size;
}

/* GCC's expressions for a function that realigns its stack, as those that launch with a tensor map do. */
static bool is_bp_plus(Bytes *code, bool dereferenced, int64_t *offset) {
    Bytes block = *code;
    skip_block(code);
    if (unsigned_leb(&block) < 2 || *block.next++ != OP_BP_PLUS) return false;
    *offset = signed_leb(&block);
    return block.next + dereferenced == code->next && (!dereferenced || *block.next == OP_DEREF);
}

static Bytes record_at(const uint8_t *start) {
    Bytes bytes = {start, NULL};
    uint64_t size = fixed(&bytes, 4);
    bytes.end = bytes.next + size;
    return bytes;
}

static void place(Machine *machine, int64_t reg, int64_t where) {
    if (reg == RBP) machine->row.bp = where;
    if (reg == RETURN_ADDRESS) machine->row.return_address = where;
}

static void restore(Machine *machine, int64_t reg) {
    place(machine, reg, reg == RBP ? machine->initial.bp : machine->initial.return_address);
}

static bool execute(Machine *m, Bytes *code) {
    uint8_t opcode = *code->next++, operand = opcode & 0x3f;
    int64_t reg, offset;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case 0x00: /* nop */ break;
    case 0x40: /* advance_loc */ m->location += operand * m->code_unit; break;
    case 0x02 ... 0x04: /* advance_loc1, 2 and 4 */ m->location += fixed(code, 1u << (opcode - 2)) * m->code_unit; break;
    case 0x80: /* offset */ place(m, operand, unsigned_leb(code) * m->data_unit); break;
    case 0x05: /* offset_extended */
    case 0x11: /* offset_extended_sf */
        reg = unsigned_leb(code);
        place(m, reg, leb128(code, opcode == 0x11) * m->data_unit);
        break;
    case 0xc0: /* restore */ restore(m, operand); break;
    case 0x06: /* restore_extended */ restore(m, unsigned_leb(code)); break;
    case 0x07: /* undefined */ place(m, unsigned_leb(code), UNDEFINED); break;
    case 0x08: /* same_value */ place(m, unsigned_leb(code), UNCHANGED); break;
    case 0x09: /* register */
        place(m, unsigned_leb(code), COMPUTED);
        unsigned_leb(code);
        break;
    case 0x0a: /* remember_state */
        if (m->depth == MAX_REMEMBERED) return false;
        m->remembered[m->depth++] = m->row;
        break;
    case 0x0b: /* restore_state */
        if (!m->depth) return false;
        m->row = m->remembered[--m->depth];
        break;
    case 0x0c: /* def_cfa */
        m->row.base = unsigned_leb(code);
        m->row.offset = unsigned_leb(code);
        break;
    case 0x0d: /* def_cfa_register */ m->row.base = unsigned_leb(code); break;
    case 0x0e: /* def_cfa_offset */ m->row.offset = unsigned_leb(code); break;
    case 0x0f: /* def_cfa_expression */ m->row.base = is_bp_plus(code, true, &m->row.offset) ? THROUGH_BP : COMPUTED; break;
    case 0x10: /* expression */
        reg = unsigned_leb(code);
        place(m, reg, is_bp_plus(code, false, &offset) && !offset ? THROUGH_BP : COMPUTED);
        break;
    case 0x16: /* val_expression */
        place(m, unsigned_leb(code), COMPUTED);
        skip_block(code);
        break;
    case 0x2e: /* GNU_args_size */ unsigned_leb(code); break;
    default: return false;
    }
    return true;
}

static bool run(Machine *machine, Bytes code, uintptr_t pc) {
    while (code.next < code.end && machine->location <= pc)
        if (!execute(machine, &code)) return false;
    return true;
}

/* Run a common information entry of the form that compilers emit: version 1, 32-bit relative pointers. */
static bool start_machine(Machine *machine, Bytes cie) {
    cie.next += 4;
    if (*cie.next++ != 1) return false;
    const char *augmentation = (const char *)cie.next;
    cie.next += strlen(augmentation) + 1;
    machine->code_unit = (uint64_t)unsigned_leb(&cie);
    machine->data_unit = signed_leb(&cie);
    if (*cie.next++ != RETURN_ADDRESS || augmentation[0] != 'z' || augmentation[strlen(augmentation) - 1] != 'R')
        return false;
    skip_block(&cie);
    if (cie.next[-1] != PCREL_SDATA4 || !run(machine, cie, UINTPTR_MAX)) return false;
    machine->initial = machine->row;
    return true;
}

/* The last frame description entry that starts at or before `pc`. */
static const uint8_t *search(const uint8_t *index, uintptr_t pc) {
    const struct {
        int32_t start, entry;
    } *table = (const void *)(index + 12);
    size_t low = 0, high = *(const uint32_t *)(index + 8);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(index + table[middle].start) <= pc) low = middle + 1;
        else high = middle;
    }
    return low ? index + table[low - 1].entry : NULL;
}

static Step step_for(Row row) {
    if (row.return_address == UNDEFINED) return (Step){.kind = STEP_OUTERMOST};
    if (row.return_address == -8 && row.base == THROUGH_BP && row.bp == THROUGH_BP)
        return (Step){.offset = (int32_t)row.offset, .kind = STEP_REALIGNED};
    if (row.return_address != -8 || (row.base != RSP && row.base != RBP) || row.bp != (int16_t)row.bp ||
        row.offset != (int32_t)row.offset)
        return (Step){.kind = STEP_UNUSUAL};
    return (Step){(int32_t)row.offset, (int16_t)row.bp, .kind = row.base == RSP ? STEP_FROM_SP : STEP_FROM_BP};
}

static bool has_usual_index(const Module *module) {
    return !memcmp(module->unwind_index, (uint8_t[]){1, PCREL_SDATA4, UDATA4, DATAREL_SDATA4}, 4);
}

uintptr_t cfi_function_at(uintptr_t pc) {
    Module module;
    if (!module_at(pc, &module) || !module.unwind_index || !has_usual_index(&module)) return 0;
    const uint8_t *entry = search(module.unwind_index, pc);
    return entry ? (uintptr_t)(entry + 8 + (int32_t)fixed(&(Bytes){entry + 8, NULL}, 4)) : 0;
}

Step cfi_step_at(uintptr_t pc) {
    const Step outermost = {.kind = STEP_OUTERMOST}, unusual = {.kind = STEP_UNUSUAL};
    Module module;
    if (!module_at(pc, &module) || !module.unwind_index) return outermost;
    if (!has_usual_index(&module)) return unusual;
    const uint8_t *entry = search(module.unwind_index, pc);
    if (!entry) return outermost;

    Bytes fde = record_at(entry);
    Machine machine = {0};
    if (!start_machine(&machine, record_at(entry + 4 - fixed(&fde, 4)))) return unusual;
    machine.location = (uintptr_t)(entry + 8 + (int32_t)fixed(&fde, 4));
    if (pc - machine.location >= fixed(&fde, 4)) return outermost;
    skip_block(&fde);
    return run(&machine, fde, pc) ? step_for(machine.row) : unusual;
}
