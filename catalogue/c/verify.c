/* Linked with --wrap for `main` and `__assert_fail`: records failed assertions, and the end of the tests. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

/* The tests may have no `main`, or take one from a header or a library. */
__attribute__((weak)) int __real_main(int count, char **arguments, char **environment);
void __real___assert_fail(const char *assertion, const char *file, unsigned line, const char *function);
void tollbox_unused_tests(void);
extern int tollbox_main_is_the_codes;

static pid_t first_process;
static const char *running;

static int is_the_tests(const char *file) { return strstr(file, "code_test.") != NULL; }

static void report(const char *result, const char *message) {
    tollbox_raw(running ? "{\"test\":{\"name\":" : "{\"failure\":");
    if (running) {
        tollbox_string(running, strlen(running));
        tollbox_raw(result);
    }
    if (message) tollbox_string(message, strlen(message));
    tollbox_raw(running ? "}}" : "}");
    tollbox_end_line();
}

void __wrap___assert_fail(const char *assertion, const char *file, unsigned line, const char *function) {
    /* A test may fork to see the code's own assertion fire. */
    if (is_the_tests(file) || getpid() == first_process) {
        char message[1000];
        snprintf(message, sizeof message, "%sline %u%s, `assert(%s)`", running ? "" : "Failed at ", line, is_the_tests(file) ? "" : " of the code", assertion);
        report(",\"result\":\"fail\",\"message\":", message);
    }
    __real___assert_fail(assertion, file, line, function);
}

void tollbox_test(const char *name, void (*test)(void)) {
    running = name;
    if (test) test();
    report(test ? ",\"result\":\"pass\"" : ",\"result\":\"fail\",\"message\":", test ? NULL : "nothing calls it, and it is not `void (void)`");
    running = NULL;
}

int tollbox_exiting(const char *file, int status) {
    if (status == 0 && is_the_tests(file) && !running && getpid() == first_process) {
        tollbox_unused_tests();
        tollbox_raw("{\"end\":true}");
        tollbox_end_line();
    }
    return status;
}

int __wrap_main(int count, char **arguments, char **environment) {
    first_process = getpid();
    if (__real_main && !tollbox_main_is_the_codes) {
        tollbox_raw("{\"ran\":true}");
        tollbox_end_line();
    }
    return tollbox_exiting("code_test.", __real_main ? __real_main(count, arguments, environment) : 0);
}
