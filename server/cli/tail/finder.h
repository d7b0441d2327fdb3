/* Asks the database who leads a group, and reconnects as needed. */
#pragma once

#include <stdbool.h>

#include "app/admin.h"
#include "base/error.h"
#include "follow/follower.h"

struct finder {
    struct admin admin; /* start with only its `settings` */
    const char *group;
    bool has_connected;
    bool is_in_memory; /* the last leader had no journal */
    cJSON *journal;    /* see FINDER_JOURNAL; the caller deletes the last one */
};

enum finder_result {
    FINDER_FOUND,
    FINDER_JOURNAL,   /* no leader is needed; `journal` is the result of operation_find_journal() */
    FINDER_NO_LEADER, /* none that can be read from; the error says why, or is empty */
    FINDER_NO_ANSWER, /* from the database, for now */
    FINDER_FAILED,    /* the database refused before it had ever answered */
};

/* Changes `leader` only with FINDER_FOUND. */
enum finder_result finder_ask(struct finder *finder, struct leader *leader, struct error *error);
