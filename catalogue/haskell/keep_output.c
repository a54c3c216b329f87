// The sandbox sends SIGXCPU shortly before it kills, and what was printed should not die in a buffer.
// The runtime flushes when it is interrupted.
#include <signal.h>

static void interrupt(int signal) {
    (void)signal;
    raise(SIGINT);
}

__attribute__((constructor)) static void install(void) { signal(SIGXCPU, interrupt); }
