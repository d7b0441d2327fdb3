/* One try at one host, on a helper thread of its own. All functions are for the owner's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "store/link.h"
#include "store/target.h"

/* What the threads share with their owner. It lives until the last of them has ended. */
struct dial_pool;
struct dial;

enum dial_purpose {
    DIAL_PLAIN,      /* only log in */
    DIAL_NODE,       /* also check or install the schema, and listen */
    DIAL_NODE_AGAIN, /* the same, for a node that has seen the schema before */
};

struct dial_plan {
    size_t host;
    enum dial_purpose purpose;
    int stagger_ms; /* between the host's addresses */
    int64_t deadline_ms;
};

/* Takes over `target`, also on failure. */
struct dial_pool *dial_pool_new(struct target *target, struct error *error);

/* After dial_free() of every dial. It does not wait for a name lookup. */
void dial_pool_release(struct dial_pool *pool);

/* An eventfd that becomes readable whenever a dial has ended. */
int dial_pool_fd(const struct dial_pool *pool);

struct dial *dial_start(struct dial_pool *pool, const struct dial_plan *plan, struct error *error);

/* When to give up on it. This moves later if it has a schema to install. */
int64_t dial_deadline_ms(const struct dial *dial);

/* Whether it has ended or its time is up. If so, the caller gets `*link`, or NULL and an error. */
bool dial_finish(struct dial *dial, int64_t now_ms, struct link **link, struct error *error);

/* Abandons the thread if it still runs. */
void dial_free(struct dial *dial);
