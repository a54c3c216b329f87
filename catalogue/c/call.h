/* Function mode for C. The glue describes each type by a shape, and call.c converts by that. */
#include <stdbool.h>

#include "harness.h"

struct ListNode;
struct TreeNode;

/* `kind` is one of: signed, unsigned, real, bool, char, List, Tree, or 0 for a type that cannot be converted. */
typedef struct {
    char kind;
    unsigned char size, depth;
} tollbox_shape;

#define TOLLBOX_SHAPES(type, kind)                                                                                     \
    type: (tollbox_shape){kind, sizeof(type), 0}, type *: (tollbox_shape){kind, sizeof(type), 1},                      \
    type const *: (tollbox_shape){kind, sizeof(type), 1}, type **: (tollbox_shape){kind, sizeof(type), 2},             \
    type const **: (tollbox_shape){kind, sizeof(type), 2}, type const *const *: (tollbox_shape){kind, sizeof(type), 2}, \
    type ***: (tollbox_shape){kind, sizeof(type), 3}

#define TOLLBOX_SHAPE(value)                                                                                           \
    _Generic((value), TOLLBOX_SHAPES(signed char, 's'), TOLLBOX_SHAPES(short, 's'), TOLLBOX_SHAPES(int, 's'),          \
        TOLLBOX_SHAPES(long, 's'), TOLLBOX_SHAPES(long long, 's'), TOLLBOX_SHAPES(unsigned char, 'u'),                 \
        TOLLBOX_SHAPES(unsigned short, 'u'), TOLLBOX_SHAPES(unsigned, 'u'), TOLLBOX_SHAPES(unsigned long, 'u'),        \
        TOLLBOX_SHAPES(unsigned long long, 'u'), TOLLBOX_SHAPES(float, 'r'), TOLLBOX_SHAPES(double, 'r'),              \
        TOLLBOX_SHAPES(bool, 'b'), TOLLBOX_SHAPES(char, 'c'), TOLLBOX_SHAPES(struct ListNode *, 'L'),                  \
        TOLLBOX_SHAPES(struct TreeNode *, 'T'), default: (tollbox_shape){0, 0, 0})

typedef struct {
    const char *description;
    void *place;
    tollbox_shape shape;
    /* 'g' is given by the case; 'n' may be its array's length, 'c' its rows' lengths; 'N' and 'C' are the result's. */
    char role;
    const tollbox_json *given;
} tollbox_slot;

void tollbox_fill(tollbox_slot *slots, size_t count);
/* Records `result`, or else the argument at `result_from`. */
void tollbox_finish(tollbox_slot *slots, size_t count, tollbox_slot result, long result_from);
