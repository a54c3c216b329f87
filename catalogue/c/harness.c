#define _GNU_SOURCE
#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *tollbox_parameter;

/* The request is the engine's own JSON: well formed, with no white space, and no escapes above U+001F. */
static char *cursor;

static char *read_string(size_t *length) {
    char *start = ++cursor, *out = start;
    for (; *cursor != '"'; cursor++) {
        if (*cursor != '\\') {
            *out++ = *cursor;
        } else if (*++cursor == 'u') {
            *out++ = (char)strtol((char[]){cursor[3], cursor[4], 0}, NULL, 16);
            cursor += 4;
        } else {
            const char *named = strchr("b\bf\fn\nr\rt\t", *cursor);
            *out++ = named ? named[1] : *cursor;
        }
    }
    cursor++;
    *out = 0;
    *length = (size_t)(out - start);
    return start;
}

static tollbox_json read_value(void) {
    tollbox_json value = {.kind = *cursor};
    if (value.kind == '"') {
        value.text = read_string(&value.length);
    } else if (value.kind == '[' || value.kind == '{') {
        for (cursor++; *cursor != ']' && *cursor != '}'; cursor += *cursor == ',') {
            size_t length;
            char *key = value.kind == '{' ? read_string(&length) : NULL;
            cursor += key != NULL;
            if ((value.count & (value.count - 1)) == 0) value.items = realloc(value.items, (value.count * 2 + 1) * sizeof value);
            value.items[value.count] = read_value();
            value.items[value.count++].key = key;
        }
        cursor++;
    } else {
        value.kind = strchr("tfn", value.kind) ? value.kind : '0';
        value.text = cursor;
        cursor += value.length = strcspn(cursor, ",]}");
    }
    return value;
}

static const tollbox_json *field(const tollbox_json *object, const char *name) {
    const tollbox_json *found = object->items;
    while (strcmp(found->key, name) != 0) found++;
    return found;
}

static const tollbox_json *current_case;

const tollbox_json *tollbox_arguments(void) { return field(current_case, "args"); }

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int tollbox_next_case(void) {
    static tollbox_json request;
    static size_t next;
    static long began;
    if (!current_case) {
        FILE *file = fopen("/tmp/.tollbox/order.json", "r");
        size_t size = 0;
        if (!file || getdelim(&cursor, &size, 0, file) < 0) abort();
        fclose(file);
        request = read_value();
        current_case = &request;
    } else {
        const tollbox_json *more = field(&request, "more");
        if (!more->count) return 0;
        fflush(NULL);
        for (int stream = 1; stream <= 2; stream++) dprintf(stream, "%s", field(&request, "separator")->text);
        tollbox_raw("{\"took\":");
        tollbox_integer(microseconds() - began);
        tollbox_raw("}");
        tollbox_end_line();
        if (next == more->count) return 0;
        current_case = &more->items[next++];
    }
    began = microseconds();
    return 1;
}

/* A line is written whole or not at all. */
static FILE *line;
static char *line_text;
static size_t line_length;

void tollbox_raw(const char *json) {
    if (!line) line = open_memstream(&line_text, &line_length);
    fputs(json, line);
}

void tollbox_end_line(void) {
    FILE *record = fopen("/tmp/.tollbox/record.jsonl", "a");
    fclose(line);
    line = NULL;
    if (!record) return;
    fprintf(record, "%s\n", line_text);
    fclose(record);
}

void tollbox_string(const char *text, size_t length) {
    tollbox_raw("\"");
    for (const unsigned char *c = (const unsigned char *)text; length--; c++) {
        if (*c < ' ' || *c == '"' || *c == '\\') fprintf(line, "\\u%04x", *c);
        else fputc(*c, line);
    }
    tollbox_raw("\"");
}

void tollbox_integer(__int128 value) {
    char digits[42] = {0}, *first = digits + 41;
    for (__int128 rest = value; !*first || rest; rest /= 10) *--first = (char)('0' + abs((int)(rest % 10)));
    if (value < 0) *--first = '-';
    tollbox_raw(first);
}

void tollbox_real(double value) {
    tollbox_raw(isnan(value) ? "\"NaN\"" : !isinf(value) ? "" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
    if (!isfinite(value)) return;
    char text[32];
    for (int digits = 15; snprintf(text, sizeof text, "%.*g", digits, value), strtod(text, NULL) != value;) digits++;
    /* Write a decimal point, so that the number is compared as a float. */
    fprintf(line, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

void tollbox_unfit(const char *fault) {
    char message[500];
    snprintf(message, sizeof message, "%s %s.", tollbox_parameter, fault);
    line = NULL;
    tollbox_raw("{\"unfit\":");
    tollbox_string(message, strlen(message));
    tollbox_raw("}");
    tollbox_end_line();
    fflush(NULL);
    _exit(0);
}

const tollbox_json *tollbox_expect(const tollbox_json *value, char kind) {
    if (value->kind == kind) return value;
    tollbox_unfit(kind == '[' ? "needs an array" : kind == '{' ? "needs an object" : kind == '"' ? "needs a string" : "needs a number");
}

__int128 tollbox_to_integer(const tollbox_json *value, size_t size, int is_signed) {
    const char *digit = tollbox_expect(value, '0')->text, *end = digit + value->length;
    int is_negative = *digit == '-', overflows = 0;
    __int128 number = 0;
    for (digit += is_negative; digit < end && *digit >= '0' && *digit <= '9'; digit++) {
        overflows |= __builtin_mul_overflow(number, 10, &number);
        overflows |= __builtin_add_overflow(number, is_negative ? '0' - *digit : *digit - '0', &number);
    }
    if (digit + strspn(digit, ".0") < end) tollbox_unfit("needs an integer");
    __int128 high_bits = size < sizeof number ? number >> (size * 8 - (size_t)is_signed) : 0;
    if (overflows || (high_bits != 0 && !(is_signed && high_bits == -1))) tollbox_unfit("cannot hold so large an integer");
    return number;
}

double tollbox_to_real(const tollbox_json *value) {
    int is_named = value->kind == '"' && !isfinite(strtod(value->text, NULL));
    return strtod((is_named ? value : tollbox_expect(value, '0'))->text, NULL);
}

int tollbox_to_bool(const tollbox_json *value) {
    if (value->kind != 't' && value->kind != 'f') tollbox_unfit("needs true or false");
    return value->kind == 't';
}

char tollbox_to_char(const tollbox_json *value) {
    if (value->kind == '0') return (char)tollbox_to_integer(value, 1, 1);
    if (tollbox_expect(value, '"')->length != 1) tollbox_unfit("needs one ASCII character");
    return value->text[0];
}
