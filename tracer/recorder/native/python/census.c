/* A thread of ours takes the GIL and runs startup/tracer_guest/at_fault.py. A thread that is held with the GIL
 * lends it. If it still does not come in time, ours gets it after the fault, and only gives it back. */
#include "python/census.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/loader.h"

enum { NOT_BEGUN, AWAITING_GIL, RUNNING, OVER };
enum { PY_FILE_INPUT = 257, POLL_US = 500 };
static const uint64_t ASKING_NS = 20000000, GIL_LIMIT_NS = 1000000000, LIMIT_NS = 3000000000;

static const char STARTER[] = "with open(script, 'rb') as file: source = file.read()\n"
                              "exec(compile(source, script, 'exec'))\n"
                              "main(script, folder)\n";

/* CPython's public API, from 3.10 on. */
static struct {
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int state);
    int (*PyGC_Disable)(void);
    int (*PyGC_Enable)(void);
    void *(*Py_BuildValue)(const char *format, ...);
    void *(*PyRun_StringFlags)(const char *source, int start, void *globals, void *locals, void *flags);
    void (*Py_DecRef)(void *object);
    void (*PyErr_Clear)(void);
    void *(*PyGILState_GetThisThreadState)(void);
    void *(*PyEval_SaveThread)(void);
    void (*PyEval_RestoreThread)(void *state);
} api;

static char script[PATH_MAX];
PER_PROCESS int stage;
PER_PROCESS void *(*running_state)(void); /* set once `api` is whole */

/* Now, as the program may change its environment. */
__attribute__((constructor)) static void find_script(void) {
    const char *path = getenv("TRACER_CENSUS");
    if (path && strlen(path) < sizeof script) strcpy(script, path);
}

#define FIND(name) (api.name = real_dlsym(RTLD_DEFAULT, #name))

static bool python_runs(void) {
    return FIND(Py_IsInitialized) && FIND(PyGILState_Ensure) && FIND(PyGILState_Release) && FIND(PyGC_Disable) &&
           FIND(PyGC_Enable) && FIND(Py_BuildValue) && FIND(PyRun_StringFlags) && FIND(Py_DecRef) && FIND(PyErr_Clear) &&
           FIND(PyGILState_GetThisThreadState) && FIND(PyEval_SaveThread) && FIND(PyEval_RestoreThread) &&
           api.Py_IsInitialized();
}

/* A collection would run the program's finalizers, and free tensors. */
static void run_script(void) {
    bool was_collecting = api.PyGC_Disable();
    void *globals = api.Py_BuildValue("{sysy}", "script", script, "folder", settings()->directory);
    if (globals) api.Py_DecRef(api.PyRun_StringFlags(STARTER, PY_FILE_INPUT, globals, globals, NULL));
    api.PyErr_Clear();
    api.Py_DecRef(globals);
    if (was_collecting) api.PyGC_Enable();
}

static void *visit_python(void *unused) {
    if (python_runs()) {
        STORE(running_state, real_dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked") /* its name from 3.13 on */
                                 ?: real_dlsym(RTLD_DEFAULT, "_PyThreadState_UncheckedGet"));
        int before = api.PyGILState_Ensure();
        if (REPLACE(stage, AWAITING_GIL, RUNNING)) run_script();
        api.PyGILState_Release(before);
    }
    STORE(stage, OVER);
    return unused;
}

/* The calling thread's state, if it had the GIL. It may have got that from the census, which yields like any thread. */
static void *give_gil_up(void) {
    if (LOAD(stage) == OVER || !LOAD(running_state)) return NULL;
    void *own = api.PyGILState_GetThisThreadState();
    return own && own == running_state() ? api.PyEval_SaveThread() : NULL;
}

/* CuPy and torch.compile's launcher keep the GIL while they call the driver. */
void census_lend_gil(void) {
    void *own = give_gil_up();
    if (!own) return;
    while (LOAD(stage) != OVER) sleep_us(POLL_US);
    api.PyEval_RestoreThread(own);
}

void census_take(void (*ask_for_gil)(void)) {
    if (!script[0] || !REPLACE(stage, NOT_BEGUN, AWAITING_GIL)) return;
    void *own = NULL;
    bool started = start_thread(visit_python, NULL);
    for (uint64_t start = now_ns(), asked = start; started && LOAD(stage) != OVER && now_ns() - start < LIMIT_NS;) {
        if (!own) own = give_gil_up();
        if (now_ns() - start > GIL_LIMIT_NS) REPLACE(stage, AWAITING_GIL, OVER);
        if (LOAD(stage) == AWAITING_GIL && now_ns() - asked > ASKING_NS) asked = now_ns(), ask_for_gil();
        sleep_us(POLL_US);
    }
    STORE(stage, OVER);
    if (own) api.PyEval_RestoreThread(own);
}
