/* The frames of the CPython that runs in this process, if one does, read without its headers. */
#pragma once

#include "base/process.h"

enum { MAX_PYTHON_FRAMES = 256 };

/* A frame of the calling thread. It is good until that thread returns to Python. */
typedef struct {
    const char *frame, *code;
    int32_t instruction; /* in bytes */
    uint32_t life;       /* differs between code objects that had the same address */
} LiveFrame;

typedef struct {
    const void *characters;
    size_t count;
    uint8_t width;
} LiveText;

/* Innermost first. After a crash the frames are `suspect`, and each pointer is checked before use. */
size_t python_frames(LiveFrame *frames, size_t capacity, bool suspect);

/* Equal only where the calling thread has the same frames, at the same instructions, with the same owners,
 * provided that python_frames has listed them. */
uint64_t python_fingerprint(void);
void python_expect_fingerprint(void); /* fetches the frames, while the program does other work */

/* Those of any thread that stands still, with each pointer checked. Safe in a signal handler. */
size_t python_frames_of(const Thread *thread, LiveFrame *frames, size_t capacity);

int python_minor(void); /* of a Python that has frames */

/* A string whose head has been read. It has no characters unless they follow that head. */
enum { TEXT_STATE = 32 };
LiveText python_compact_text(const char *text, uint32_t state, size_t count);

/* The address of the torch.nn.Module whose call a frame is, or 0. Its code must have been noted once. */
uint64_t python_owner(const LiveFrame *frame);
void python_note_code(const LiveFrame *frame);

const char *python_variables(const LiveFrame *frame); /* its locals, then its cells */
LiveText python_function(const LiveFrame *frame);
LiveText python_file(const LiveFrame *frame);
int python_line(const LiveFrame *frame); /* negative in the interpreter's own trampolines */
