// Faulty. It then makes each of the driver's threads crash, as the driver's debugger support can.
#include "check.h"
#include <dirent.h>
#include <fstream>
#include <signal.h>
#include <string>
#include <sys/syscall.h>
#include <unistd.h>

__global__ void peek(int* p, size_t i) { p[0] = p[i]; }

int main() {
    int* p;
    CK(cudaMalloc(&p, 4096));
    peek<<<1, 1>>>(p, 9000000123ull);
    if (!cudaDeviceSynchronize()) return 0;
    int crashed = 0;
    DIR* threads = opendir("/proc/self/task");
    while (dirent* thread = readdir(threads)) {
        std::string name;
        std::ifstream("/proc/self/task/" + std::string(thread->d_name) + "/comm") >> name;
        if (name.rfind("cuda", 0) == 0) crashed += !syscall(SYS_tgkill, getpid(), atoi(thread->d_name), SIGSEGV);
    }
    usleep(200000);
    puts(crashed ? "went on" : "the driver has no threads");
    return 1;
}
