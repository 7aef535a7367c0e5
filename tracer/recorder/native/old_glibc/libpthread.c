/* Names only, to link against: see CMakeLists.txt. */
void pthread_create(void) {}
void pthread_detach(void) {}
void pthread_key_create(void) {}
void pthread_once(void) {}
void pthread_setspecific(void) {}
