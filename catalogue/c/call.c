#include "call.h"

#include <stdlib.h>
#include <string.h>

/* The usual node layouts. The submission's own definitions are assumed to match. */
struct ListNode {
    int val;
    struct ListNode *next;
};

struct TreeNode {
    int val;
    struct TreeNode *left, *right;
};

enum { MOST_NODES = 4000000, SPARE_BYTES = 4096 };

static size_t size_of(tollbox_shape shape) { return shape.depth ? sizeof(void *) : shape.size; }

static tollbox_shape inner(tollbox_shape shape) {
    shape.depth--;
    return shape;
}

static int is_string(tollbox_shape shape) { return shape.kind == 'c' && shape.depth == 1; }

static void *read_nodes(const tollbox_json *array, char kind) {
    struct TreeNode **nodes = calloc(tollbox_expect(array, '[')->count * 2 + 3, sizeof *nodes);
    for (size_t index = 0; index < array->count; index++) {
        if (kind == 'T' && array->items[index].kind == 'n') continue;
        nodes[index] = calloc(1, sizeof **nodes);
        nodes[index]->val = (int)tollbox_to_integer(&array->items[index], sizeof(int), 1);
    }
    /* A list's `next` lies where a tree's `left` does. */
    for (size_t index = 0, child = 1; index < array->count; index++) {
        if (nodes[index]) nodes[index]->left = nodes[child++];
        if (nodes[index] && kind == 'T') nodes[index]->right = nodes[child++];
    }
    return nodes[0];
}

static void read_into(void *place, tollbox_shape shape, const tollbox_json *value) {
    if (!shape.kind) tollbox_unfit("has a type that JSON cannot be converted to");
    if (shape.depth || shape.kind == 'L' || shape.kind == 'T') {
        char *memory = NULL;
        if (value->kind == 'n') {
        } else if (!shape.depth) {
            memory = read_nodes(value, shape.kind);
        } else if (is_string(shape) && value->kind != '[') {
            /* Allocate spare room, for functions that append in place. */
            memory = memcpy(calloc(tollbox_expect(value, '"')->length + SPARE_BYTES, 1), value->text, value->length);
        } else {
            size_t size = size_of(inner(shape)), count = tollbox_expect(value, '[')->count;
            memory = calloc(count + 1, size);
            for (size_t index = 0; index < count; index++) read_into(memory + index * size, inner(shape), &value->items[index]);
        }
        *(void **)place = memory;
    } else if (shape.kind == 'r') {
        if (shape.size == sizeof(float)) *(float *)place = (float)tollbox_to_real(value);
        else *(double *)place = tollbox_to_real(value);
    } else {
        __int128 number = shape.kind == 'b' ? tollbox_to_bool(value) : shape.kind == 'c' ? tollbox_to_char(value) : tollbox_to_integer(value, shape.size, shape.kind == 's');
        memcpy(place, &number, shape.size);
    }
}

static __int128 integer_at(const void *place, tollbox_shape shape) {
    unsigned long bits = 0;
    int spare = 64 - 8 * shape.size;
    memcpy(&bits, place, shape.size);
    return shape.kind == 's' ? (__int128)((long)(bits << spare) >> spare) : (__int128)bits;
}

void tollbox_fill(tollbox_slot *slots, size_t count) {
    const tollbox_json *arguments = tollbox_arguments(), *array = NULL;
    size_t used = 0, required = 0, lengths = 0;
    for (size_t index = 0; index < count; index++) required += slots[index].role == 'g', lengths += slots[index].role == 'n';
    int lengths_given = arguments->count == required + lengths;
    tollbox_parameter = "The case";
    if (arguments->count != required && !lengths_given) tollbox_unfit("has the wrong number of arguments");
    for (tollbox_slot *slot = slots; slot < slots + count; slot++) {
        tollbox_parameter = slot->description;
        size_t rows = array ? array->count : 0;
        if (slot->role == 'g' || (slot->role == 'n' && lengths_given)) {
            read_into(slot->place, slot->shape, slot->given = &arguments->items[used++]);
            array = slot->role == 'g' ? slot->given : array;
        } else if (slot->role == 'n') {
            memcpy(slot->place, &rows, slot->shape.size);
        } else {
            char *numbers = *(void **)slot->place = calloc(rows + 1, sizeof(void *));
            for (size_t row = 0; slot->role == 'c' && row < rows; row++) memcpy(numbers + row * slot->shape.size, &array->items[row].count, slot->shape.size);
        }
    }
}

static void write_nodes(struct TreeNode *root, char kind) {
    struct TreeNode **nodes = malloc((MOST_NODES + 2) * sizeof *nodes);
    size_t count = 0;
    nodes[count++] = root;
    for (size_t index = 0; index < count; index++) {
        if (count > MOST_NODES) tollbox_unfit("has nodes that form a cycle");
        if (nodes[index]) nodes[count++] = nodes[index]->left;
        if (nodes[index] && kind == 'T') nodes[count++] = nodes[index]->right;
    }
    while (count && !nodes[count - 1]) count--;
    tollbox_raw("[");
    for (size_t index = 0; index < count; index++) {
        tollbox_raw(index ? "," : "");
        if (nodes[index]) tollbox_integer(nodes[index]->val);
        else tollbox_raw("null");
    }
    tollbox_raw("]");
}

/* `like` is a value with the same lengths, since a pointer has none of its own. */
static void write_from(const void *place, tollbox_shape shape, const tollbox_json *like) {
    char *memory = size_of(shape) == sizeof(void *) ? *(char *const *)place : NULL;
    int has_length = like && like->kind == '[';
    if (!shape.kind) tollbox_unfit("has a type that cannot be converted to JSON");
    if (shape.depth && !memory && !(has_length && !like->count)) {
        tollbox_raw("null");
    } else if (is_string(shape) && !has_length) {
        tollbox_string(memory, strlen(memory));
    } else if (shape.depth) {
        if (!has_length) tollbox_unfit("is a pointer with no length; add the parameter `int *returnSize`");
        tollbox_raw("[");
        for (size_t index = 0; index < like->count; index++) {
            tollbox_raw(index ? "," : "");
            write_from(memory + index * size_of(inner(shape)), inner(shape), like->items ? &like->items[index] : NULL);
        }
        tollbox_raw("]");
    } else if (shape.kind == 'L' || shape.kind == 'T') {
        write_nodes((struct TreeNode *)memory, shape.kind);
    } else if (shape.kind == 'r') {
        tollbox_real(shape.size == sizeof(float) ? *(const float *)place : *(const double *)place);
    } else if (shape.kind == 'b') {
        tollbox_raw(*(const bool *)place ? "true" : "false");
    } else if (shape.kind == 'c') {
        tollbox_string(place, 1);
    } else {
        tollbox_integer(integer_at(place, shape));
    }
}

void tollbox_finish(tollbox_slot *slots, size_t count, tollbox_slot result, long result_from) {
    tollbox_json lengths = {0};
    for (tollbox_slot *slot = slots; slot < slots + count; slot++) {
        char *out = slot->role == 'N' || slot->role == 'C' ? *(char **)slot->place : NULL;
        if (slot->role == 'N' && !is_string(result.shape)) lengths = (tollbox_json){.kind = '[', .count = (size_t)integer_at(out, slot->shape)};
        if (slot->role != 'C') continue;
        lengths.items = calloc(lengths.count + 1, sizeof lengths);
        for (size_t row = 0; row < lengths.count; row++) {
            lengths.items[row] = (tollbox_json){.kind = '[', .count = (size_t)integer_at(*(char **)out + row * slot->shape.size, slot->shape)};
        }
    }
    result.given = &lengths;
    if (result_from >= 0) result = slots[result_from];
    tollbox_parameter = result.description;
    tollbox_raw("{\"returned\":");
    if (result.place) write_from(result.place, result.shape, result.given);
    else tollbox_raw("null");
    tollbox_raw("}");
    tollbox_end_line();
}
