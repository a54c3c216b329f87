// The sandbox sends SIGXCPU shortly before SIGKILL. Flush then, or buffered output is lost.
// The runtime flushes when it is interrupted.
#include <signal.h>

static void interrupt(int signal) {
    (void)signal;
    raise(SIGINT);
}

__attribute__((constructor)) static void install(void) { signal(SIGXCPU, interrupt); }
