/* What a node does for the program that started it, with the setting `parent`: it serves that
 * program on a socket of its own, and stops when the program has died. */
#pragma once

#include <limits.h>

#include <uv.h>

#include "app/app.h"

/* Start with all zero, and keep it in place until after app_close(). */
struct parent {
    struct app *app;
    uv_signal_t wake;
    char folder[PATH_MAX]; /* empty until it has been made */
    char listen[PATH_MAX];
    struct settings settings; /* of `http` */
    struct http *http;
};

/* Prints {"socket": PATH} once it listens there. `url` is where others reach the node, or NULL.
 * Fails unless the setting names this process's parent. */
bool parent_attach(struct parent *parent, struct app *app, const char *url, struct error *error);

/* Before app_close(), also after a failure. */
void parent_detach(struct parent *parent);
