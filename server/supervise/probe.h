/* One probe, a shell command or a URL, tried again and again beside the loop. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "client/http_client.h"
#include "election/group.h"
#include "supervise/warden.h"

struct probe;

struct probe_config {
    const char *target; /* the command or URL; it is copied */
    const struct group *group;
    struct warden *warden;
    struct http_client *client;
    uv_loop_t *loop;

    /* Once for each try. `failure` is NULL for a pass, else one line that says what happened. It
     * may call probe_stop(). */
    void (*on_result)(void *user, const char *failure);
    void *user;
};

struct probe *probe_new(const struct probe_config *config, struct error *error);

/* Tries at once, and then every `interval_ms`. A try that is not over by the next has failed. */
void probe_start(struct probe *probe, int64_t interval_ms);

/* No result comes after this. */
void probe_stop(struct probe *probe);

/* Call it before the warden and the client are freed. NULL is fine. */
void probe_free(struct probe *probe);
