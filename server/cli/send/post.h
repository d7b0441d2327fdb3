/* One POST of a batch to one node, and what its reply means. Batches have a stated length, because
 * a node answers only at the end of a body, and a proxy may hold a body back until then. */
#pragma once

#include "client/http_client.h"
#include "settings/settings.h"

enum post_outcome {
    POST_ACKNOWLEDGED,
    POST_BAD_LINE,      /* the lines before it are acknowledged */
    POST_OTHER_PROCESS, /* `instance` has answered, and has taken nothing */
    POST_TOO_LARGE,     /* for a proxy in front of the node */
    POST_REFUSED,       /* somebody must act, as on a wrong token */
    POST_FAILED,        /* it may or may not have arrived */
};

struct post_result {
    enum post_outcome outcome;
    struct error error; /* unless acknowledged; for a bad line, without its number */
    uint64_t bad_line;  /* in the batch, from 1 */
    int64_t skipped;    /* bad lines that the node has left out */
    bool has_journal;
    uint64_t instance;    /* differs for each process; 0 from a node of the first release */
    uint64_t lines_taken; /* by that process, from all producers; 0 if it does not say */
};

/* Set the first part once. */
struct post {
    struct http_client *client;
    const struct settings *settings;
    void (*on_result)(void *user, const struct post_result *result);
    void *user;

    struct http_call *call; /* NULL unless one is under way */
    struct post_result result;
    char reply[4096];
    size_t reply_size;
};

/* Copies `lines`, which may be empty. Unless `instance` is 0, only that process takes them. */
void post_start(struct post *post, const char *node_url, const char *group, const char *lines,
                size_t size, uint64_t instance, int64_t timeout_ms);

void post_cancel(struct post *post);
