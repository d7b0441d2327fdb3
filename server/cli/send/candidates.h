/* Keeps the recipients of `send` up with the group's candidates in the database. It asks on another
 * thread, so that lines flow on while the database is away. */
#pragma once

#include "app/admin.h"
#include "cli/send/recipients.h"

/* Set the first part, and leave the rest zero. */
struct candidates {
    struct admin admin; /* with only its `settings` */
    struct recipients *recipients;
    bool sets_drop_time; /* from the candidates' consumer-timeout */

    struct error failure; /* ERROR_NONE, unless the database refused before it had ever answered */

    /* For candidates.c only. */
    uv_work_t work;
    bool is_asking;
    bool has_connected;
    bool told_of_no_url;
    int64_t ask_at_ms;
    cJSON *reply;
    struct error error;
    struct error told;
};

/* Asks again if that is due. */
void candidates_step(struct candidates *candidates, uv_loop_t *loop, int64_t now_ms);

/* Call it once the loop has run out. */
void candidates_close(struct candidates *candidates);
