#include "journal/checkpoints.h"

#include <stdlib.h>

#include "base/check.h"

#define CAPACITY_STEP 64

/* Drops every second batch of those that are no longer held. To drop one that is held would join it
 * to the batch before, and if the journal had pruned that, neither would be written again. */
static void thin_out(struct checkpoints *checkpoints, uint64_t first_held)
{
    struct checkpoint *items = checkpoints->items;
    size_t kept = 0;
    for (size_t i = 0; i < checkpoints->count; i++)
        if (i % 2 == 0 || i + 1 == checkpoints->count || items[i + 1].number > first_held)
            items[kept++] = items[i];
    checkpoints->count = kept;
}

void checkpoints_add(struct checkpoints *checkpoints, struct checkpoint batch, uint64_t first_held)
{
    if (checkpoints->count == checkpoints->capacity) {
        thin_out(checkpoints, first_held);
        /* With less room than this, the next pass would come too soon. */
        if (checkpoints->capacity - checkpoints->count <= checkpoints->capacity / 8) {
            checkpoints->capacity += checkpoints->capacity / 2 + CAPACITY_STEP;
            checkpoints->items =
                check_alloc(reallocarray(checkpoints->items, checkpoints->capacity, sizeof batch));
        }
    }
    checkpoints->items[checkpoints->count++] = batch;
}

uint64_t checkpoints_first_lost(const struct checkpoints *checkpoints, int64_t survived,
                                int64_t pruned, uint64_t end)
{
    const struct checkpoint *items = checkpoints->items;
    size_t i = 0;
    while (i < checkpoints->count && items[i].position < pruned)
        i++;
    if (i == checkpoints->count)
        return end;
    /* The commits that survive are a prefix, and a batch ended no later than the next began. */
    while (i + 1 < checkpoints->count && items[i + 1].position <= survived)
        i++;
    return items[i].number;
}

void checkpoints_rewind(struct checkpoints *checkpoints, uint64_t number)
{
    while (checkpoints->count > 0 && checkpoints->items[checkpoints->count - 1].number >= number)
        checkpoints->count--;
}

void checkpoints_free(struct checkpoints *checkpoints)
{
    free(checkpoints->items);
    *checkpoints = (struct checkpoints){0};
}
