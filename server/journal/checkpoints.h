/* Remembers where in the journal a node's batches went, so that it can tell which of its tuples a
 * new server may have lost. Every batch that the node still holds is listed. Of the others, which
 * serve only to say how much is gone, the older they are the fewer are listed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct checkpoint {
    uint64_t number;  /* of the batch's first tuple in the node's stream */
    int64_t position; /* at which the journal ended before the batch */
};

/* All zero is empty. */
struct checkpoints {
    size_t count;
    size_t capacity;
    struct checkpoint *items;
};

/* `first_held` is the number of the oldest tuple that the node still has. */
void checkpoints_add(struct checkpoints *checkpoints, struct checkpoint batch, uint64_t first_held);

/* The journal has lost what came after `survived`, and has pruned up to `pruned`. Returns the
 * number of the first tuple to write again. What went in before `pruned` is left out, since it
 * would look new; `end` is returned if that is everything. */
uint64_t checkpoints_first_lost(const struct checkpoints *checkpoints, int64_t survived,
                                int64_t pruned, uint64_t end);

/* Forgets the batches that begin with the tuple `number` or later. */
void checkpoints_rewind(struct checkpoints *checkpoints, uint64_t number);

void checkpoints_free(struct checkpoints *checkpoints);
