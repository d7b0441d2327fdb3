#include "journal/checkpoints.h"

void checkpoints_add(struct checkpoints *checkpoints, uint64_t number, int64_t position)
{
    if (checkpoints->count == CHECKPOINTS_MAX) {
        checkpoints->count /= 2;
        for (size_t i = 0; i < checkpoints->count; i++)
            checkpoints->items[i] = checkpoints->items[2 * i];
    }
    checkpoints->items[checkpoints->count++] = (struct checkpoint){number, position};
}

uint64_t checkpoints_rewind(struct checkpoints *checkpoints, int64_t survived, int64_t pruned,
                            uint64_t end)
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
    checkpoints->count = i;
    return items[i].number;
}
