#include "python_locals.h"

void python_locals_read(PythonLocals *locals, const Thread *thread) { (void)locals, (void)thread; }
