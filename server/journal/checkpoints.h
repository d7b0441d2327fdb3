/* Remembers where in the journal a node's batches went, so that it can tell which of its tuples a
 * new server may have lost. Its size is fixed: the older the batches, the fewer are listed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CHECKPOINTS_MAX 256

/* All zero is empty. */
struct checkpoints {
    size_t count;
    struct checkpoint {
        uint64_t number;  /* of the batch's first tuple in the node's stream */
        int64_t position; /* at which the journal ended before the batch */
    } items[CHECKPOINTS_MAX];
};

void checkpoints_add(struct checkpoints *checkpoints, uint64_t number, int64_t position);

/* The journal has lost what came after `survived`, and has pruned up to `pruned`. Returns the
 * number of the first tuple to write again, and forgets the batches from there on. What went in
 * before `pruned` is left out, since it would look new; `end` is returned if that is everything. */
uint64_t checkpoints_rewind(struct checkpoints *checkpoints, int64_t survived, int64_t pruned,
                            uint64_t end);
