/* A gate reads stack words that its caller may not have passed, and leaves signal handlers by a jump, so
 * this file is never instrumented. */
#include "driver/gates.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "base/loader.h"
#include "base/modules.h"
#include "base/table.h"
#include "driver/interruption.h"
#include "python/census.h"
#include "snapshots/frames.h"

enum { GATE_COUNT = 1024, CLOSED = -1 };
enum { LEAVING_US = 20000, RETRY_US = 500, CAREFUL_TRIES = 4000 };

typedef struct Visitor {
    const Thread *state;
    struct Visitor *next;
    uint32_t thread; /* 0 once it has ended, and the record can be used again */
    bool inside;
    FrameMark mark;
    sigjmp_buf way_out; /* last, as only its start is written */
} Visitor;

static Gate gates[GATE_COUNT]; /* a forked child keeps the pointers to them that its parent was given */
static __thread Visitor *own __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_end;
PER_PROCESS Visitor *visitors;
HOT_STATE int state; /* 0, CLOSED, or the error */
PER_PROCESS bool insisting;
HOT_STATE uint32_t launcher; /* the thread that made the last launch, until it has saved itself */

/* As measured with driver 580: these work after a fault. The last two take floats, which a gate would lose. */
static const char *const UNGATED[] = {
    "cuInit", "cuGet", "cuDriverGet", "cuDeviceGet", "cuDeviceCan", "cuDeviceCompute", "cuDeviceTotalMem",
    "cuDevicePrimaryCtxGetState", "cuDevicePrimaryCtxRetain", "cuCtxGetCurrent", "cuCtxSetCurrent", "cuCtxPushCurrent",
    "cuCtxPopCurrent", "cuCtxGetDevice", "cuCtxGetApiVersion", "cuCtxGetFlags", "cuCtxGetId", "cuPointerGet",
    "cuThreadExchange", "cuTexRef", "cuParamSetf", NULL};

/* So do these, but a held driver would never finish them. */
static const char *const SUCCEEDING[] = {"cuDevicePrimaryCtxRe", "cuCtxDestroy", "cuGraphDestroy", "cuMemAddressFree", NULL};

static void forget_thread(void *visitor) {
    own = NULL;
    STORE(((Visitor *)visitor)->inside, false);
    STORE(((Visitor *)visitor)->thread, 0);
}

static void forget_parent(void) {
    own = NULL;
    pthread_setspecific(thread_end, NULL);
}

static void prepare(void) {
    pthread_key_create(&thread_end, forget_thread);
    pthread_atfork(NULL, NULL, forget_parent);
}

static __attribute__((noinline)) Visitor *enrol(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    Visitor *visitor = LOAD(visitors);
    while (visitor && !REPLACE(visitor->thread, 0, thread_id())) visitor = visitor->next;
    if (!visitor && (visitor = map_pages(sizeof *visitor))) {
        visitor->thread = thread_id();
        do visitor->next = LOAD(visitors);
        while (!REPLACE(visitors, visitor->next, visitor));
    }
    if (visitor) visitor->state = &this_thread;
    pthread_setspecific(thread_end, visitor);
    return own = visitor;
}

void gates_note_launch(void) { STORE(launcher, thread_id()); }

static bool save_if_launcher(void) {
    if (!REPLACE(launcher, thread_id(), 0)) return false;
    frames_save(FRAMES_AT_FAULT, NULL);
    return true;
}

/* Behind a closed gate a thread's callers stand still, so another thread can read them. */
void gates_save_launcher(void) {
    if (!(own && own->inside) && save_if_launcher()) return;
    for (const Visitor *visitor = LOAD(visitors); visitor && LOAD(state) == CLOSED; visitor = visitor->next)
        if (LOAD(visitor->thread) == LOAD(launcher) && LOAD(visitor->inside))
            frames_save_other(FRAMES_AT_FAULT, &visitor->mark, visitor->state, &visitor->inside);
}

static CUresult refuse(const Gate *gate) {
    STORE(own->inside, false);
    if (LOAD(state) == CLOSED) save_if_launcher();
    while (LOAD(state) == CLOSED) census_lend_gil(), sleep_us(1000);
    return gate->succeeds_after_fault ? CUDA_SUCCESS : LOAD(state);
}

__attribute__((hot)) CUresult gate_pass(GATE_PARAMETERS) {
    Gate *gate = this_thread.gate;
    if (!LOAD(gate->function)) STORE(gate->function, find_in_driver(gate->symbol));
    CUresult (*function)(GATE_PARAMETERS) = gate->function;
    if (!function) return CUDA_ERROR_NOT_FOUND;
    Visitor *visitor = own ? own : enrol();
    /* The driver's own debugger support must keep working while the gates are closed. */
    if (!visitor || visitor->inside || (LOAD(state) && module_is_driver((uintptr_t)__builtin_return_address(0))))
        return function(GATE_ARGUMENTS);
    if (sigsetjmp(visitor->way_out, 0)) return interruption_left(), refuse(gate);
    frames_mark(&visitor->mark);
    STORE(visitor->inside, true);
    if (LOAD(state)) return refuse(gate);
    CUresult result = function(GATE_ARGUMENTS);
    if (LOAD(state)) return refuse(gate);
    STORE(visitor->inside, false);
    return result;
}

#define TIMES_4(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define TIMES_16(each, n) TIMES_4(each, n##0) TIMES_4(each, n##1) TIMES_4(each, n##2) TIMES_4(each, n##3)
#define TIMES_64(each, n) TIMES_16(each, n##0) TIMES_16(each, n##1) TIMES_16(each, n##2) TIMES_16(each, n##3)
#define TIMES_256(each, n) TIMES_64(each, n##0) TIMES_64(each, n##1) TIMES_64(each, n##2) TIMES_64(each, n##3)
#define EVERY_GATE(each) TIMES_256(each, 00) TIMES_256(each, 01) TIMES_256(each, 02) TIMES_256(each, 03)

/* The names' digits are in base 4, and C reads them as octal. */
#define INDEX(n) (((n) & 3) | ((n) >> 1 & 12) | ((n) >> 2 & 48) | ((n) >> 3 & 192) | ((n) >> 4 & 768))
#define DOOR(n) \
    static CUresult door_##n(GATE_PARAMETERS) { return this_thread.gate = &gates[INDEX(n)], gate_pass(GATE_ARGUMENTS); }
#define LISTED(n) door_##n,
EVERY_GATE(DOOR)
static CUresult (*const doors[GATE_COUNT])(GATE_PARAMETERS) = {EVERY_GATE(LISTED)};

void *gate_for(const char *name, void *function) {
    if (module_is_ours((uintptr_t)function) || has_prefix(name, UNGATED)) return function;
    for (size_t tries = 0, index = hash_with(0, (uintptr_t)function); tries < GATE_COUNT; tries++, index++) {
        Gate *gate = &gates[index % GATE_COUNT];
        if (REPLACE(gate->function, NULL, function)) STORE(gate->succeeds_after_fault, has_prefix(name, SUCCEEDING));
        if (LOAD(gate->function) == function) return doors[index % GATE_COUNT];
    }
    return function;
}

void gates_close(void) { REPLACE(state, 0, CLOSED); }
bool gates_have_failed(void) { return LOAD(state) > 0; }

/* A thread that is at work in the C library may hold one of its locks, and is left for another try. */
static void leave_driver(bool is_in_c_library) {
    if (!own || !own->inside || (is_in_c_library && !LOAD(insisting))) return;
    STORE(own->inside, false);
    siglongjmp(own->way_out, 1);
}

static bool interrupt_visitors(void) {
    bool any = false;
    for (const Visitor *visitor = LOAD(visitors); visitor; visitor = visitor->next)
        if (visitor != own && LOAD(visitor->inside)) any |= interrupt_thread(LOAD(visitor->thread));
    return any;
}

static void lend_gil(bool is_in_c_library) {
    int before = errno;
    if (own && own->inside && !is_in_c_library) census_lend_gil();
    errno = before;
}

void gates_ask_for_gil(void) {
    if (LOAD(state) != CLOSED) return;
    interruptions_begin(lend_gil);
    interrupt_visitors();
}

void gates_fail_with(CUresult error) {
    STORE(state, error);
    sleep_us(LEAVING_US); /* for the calls that will return by themselves */
    interruptions_begin(leave_driver);
    for (int tries = 0; tries < 2 * CAREFUL_TRIES && interrupt_visitors(); tries++, sleep_us(RETRY_US))
        STORE(insisting, tries > CAREFUL_TRIES);
}
