/* Reads the request and writes the record, for C and C++. These names share a file with the submission's. */
#ifndef TOLLBOX_HARNESS_H
#define TOLLBOX_HARNESS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A JSON value. `kind` is its first character, or '0' for a number. */
typedef struct tollbox_json {
    char kind;
    char *key, *text;
    size_t length, count;
    struct tollbox_json *items;
} tollbox_json;

/* Ends the current case, if there is one. Returns whether another follows. */
int tollbox_next_case(void);
/* The current case's arguments. */
const tollbox_json *tollbox_arguments(void);

/* Each of these appends to the record. */
void tollbox_raw(const char *json);
void tollbox_string(const char *text, size_t length);
void tollbox_integer(__int128 value);
void tollbox_real(double value);
void tollbox_end_line(void);

/* Each converts `value`, or ends the case with a message that names the parameter. */
extern const char *tollbox_parameter;
__attribute__((noreturn)) void tollbox_unfit(const char *fault);
const tollbox_json *tollbox_expect(const tollbox_json *value, char kind);
__int128 tollbox_to_integer(const tollbox_json *value, size_t size, int is_signed);
double tollbox_to_real(const tollbox_json *value);
int tollbox_to_bool(const tollbox_json *value);
char tollbox_to_char(const tollbox_json *value);

/* For /verify. */
void tollbox_test(const char *name, void (*test)(void));
int tollbox_exiting(const char *file, int status);

#ifdef __cplusplus
}
#endif
#endif
