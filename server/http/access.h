/* Who may call what: bearer tokens and, where there are none, the rules that keep out other
 * machines and other sites' web pages. */
#pragma once

#include <stdbool.h>

#include "http/request.h"

/* What a route asks of its caller. */
enum access_need {
    ACCESS_PROBE,   /* nothing */
    ACCESS_PAGE,    /* a file of the dashboard: no token, and a link on any site may lead to it */
    ACCESS_METRICS, /* as ACCESS_READ, but also served beyond loopback by a node without tokens */
    ACCESS_READ,
    ACCESS_SIGN_IN, /* the same, and its 401 names the node, for the page that asks for a token */
    ACCESS_EVENTS,  /* ACCESS_READ for an EventSource, which can send a token only as a cookie */
    ACCESS_ADMIN,
    ACCESS_NODE, /* as ACCESS_ADMIN, but a node without tokens refuses a caller that has one */
};

void access_set_tokens(struct http *http, const struct tokens *tokens);

/* Whether a node serves only probes and metrics. */
bool access_is_restricted(const struct http *http);

/* Returns false after replying 401 or 403. */
bool access_check(struct request *request, enum access_need need);

/* Whether the caller may use ACCESS_ADMIN routes. */
bool access_is_admin(const struct request *request);
