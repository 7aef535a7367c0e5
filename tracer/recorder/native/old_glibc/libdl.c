/* Names only, to link against: see CMakeLists.txt. */
void dlerror(void) {}
void dlopen(void) {}
void dlvsym(void) {}
