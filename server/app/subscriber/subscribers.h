/* What all the subscribers (app/subscriber/subscriber.h) of a node share. Only their folder changes
 * it. */
#pragma once

#include "app/subscriber/leader_link.h"

/* Start with `links.runtime` set and all else zero, and end with leader_links_close(). */
struct subscribers {
    struct leader_links links;
    size_t open;
    LIST_HEAD(, subscriber) long_line_holders;
    int64_t long_line_bytes; /* reserved by them */
    uint64_t cut_off;        /* holders that stalled */
};
