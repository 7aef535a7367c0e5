/* No instruction moves, so offsets, relocations and line tables stay right: an EXIT becomes a branch to
 * a stub that follows the function. The branch is never predicated, as compilers assume that a warp stays
 * converged across a predicated EXIT; the stub then holds the predicate, on its barrier too, so that a
 * warp that goes on does not wait. */
#include "images/exit_barriers.h"

enum { OPCODE = 0xFFF, PREDICATE = 0xF000, ALWAYS = 0x7000, BRANCH_SIGN = 0x20000 };
enum { EXIT = 0x94D, BRA = 0x947, NOP = 0x918 };

typedef struct __attribute__((packed)) {
    uint64_t low, high;
} Instruction;

static const uint64_t SCHEDULING = ~0ull << 41, PLAIN_BRANCH = 0x03800000, SETTLED = 0x000FEA0000000000;
static const Instruction ERRBAR = {0x09AB, 0x000FEC0000000000}, FILLER = {NOP | ALWAYS, 0x000FC00000000000};

static Instruction branch(size_t from, size_t to, uint64_t scheduling, int major) {
    int64_t bytes = ((int64_t)to - (int64_t)from - 1) * (int64_t)sizeof(Instruction);
    uint64_t bits = (uint64_t)bytes, sign = bytes < 0 ? 0x3FFFF : 0;
    uint64_t target = major >= 9 ? (bits >> 2 & 0xFF) << 16 | bits >> 10 << 34 : bits << 32;
    return (Instruction){BRA | ALWAYS | target, scheduling | PLAIN_BRANCH | sign};
}

/* The higher bits of an opcode give only the form of its operands. */
static bool may_store(Instruction instruction) {
    enum { CALL_ABSOLUTE = 0x143, CALL_RELATIVE = 0x144, ST = 0x185, STG = 0x186, ATOM = 0x18A, ATOM_CAS = 0x18B };
    enum { RED = 0x18E, ATOM_FLOAT = 0x1A2, ATOMG_FLOAT = 0x1A3, RED_FLOAT = 0x1A6, ATOMG = 0x1A8, ATOMG_CAS = 0x1A9 };
    switch (instruction.low & 0x1FF) {
    case CALL_ABSOLUTE: case CALL_RELATIVE: case ST: case STG: case ATOM: case ATOM_CAS:
    case RED: case ATOM_FLOAT: case ATOMG_FLOAT: case RED_FLOAT: case ATOMG: case ATOMG_CAS: return true;
    default: return false;
    }
}

static bool is_plain_exit(Instruction exit) { return exit.low == (EXIT | ALWAYS) && (exit.high & ~SCHEDULING) == PLAIN_BRANCH; }

/* Where the padding starts: a branch to itself that nothing reaches, and then only NOPs. */
static size_t padding_start(const Instruction *code, size_t length, int major) {
    size_t start = length;
    while (start && (code[start - 1].low & OPCODE) == NOP) start--;
    return start && code[start - 1].low == branch(0, 0, 0, major).low ? start - 1 : length;
}

/* No instruction before this one can follow a store. */
static size_t first_after_store(const Instruction *code, size_t end) {
    size_t first = 0;
    while (first < end && !may_store(code[first])) first++;
    for (size_t at = first; at < end; at++)
        if ((code[at].low & OPCODE) == BRA && code[at].high & BRANCH_SIGN) return 0;
    return first;
}

/* Returns where the stubs end. They are written to `changed`, which is `code` itself or NULL. */
static size_t place_stubs(const Instruction *code, size_t length, int major, Instruction *changed) {
    size_t end = padding_start(code, length, major), next = end, shared_stub = 0;
    for (size_t at = first_after_store(code, end); at < end; at++) {
        Instruction exit = code[at];
        if ((exit.low & OPCODE) != EXIT) continue;
        bool is_plain = is_plain_exit(exit);
        size_t stub = is_plain && shared_stub ? shared_stub : next;
        if (is_plain) shared_stub = stub;
        if (stub == next) next += is_plain ? 2 : 3;
        if (!changed) continue;
        changed[at] = branch(at, stub, exit.high & SCHEDULING, major);
        changed[stub] = (Instruction){ERRBAR.low | (exit.low & PREDICATE), ERRBAR.high};
        changed[stub + 1] = (Instruction){exit.low, SETTLED | (exit.high & ~SCHEDULING)};
        if (!is_plain) changed[stub + 2] = branch(stub + 2, at + 1, SETTLED, major);
    }
    return next;
}

/* A function that has to grow keeps as much padding as it had. */
size_t barriers_extra_bytes(const void *function, size_t size, int major) {
    size_t length = size / sizeof(Instruction), needed = place_stubs(function, length, major, NULL);
    return needed > length ? (needed - padding_start(function, length, major)) * sizeof(Instruction) : 0;
}

void barriers_insert(void *function, size_t size, size_t room, int major) {
    Instruction *code = function;
    for (size_t at = size / sizeof *code; at < room / sizeof *code; at++) code[at] = FILLER;
    place_stubs(code, size / sizeof *code, major, code);
}
