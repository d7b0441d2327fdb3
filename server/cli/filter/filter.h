/* The work of `switch`: standard input into a group's stream, and its ports out to descriptors.
 * It shuts the runtime down when the input has ended and nothing more is owed. */
#pragma once

#include "app/app.h"
#include "base/error.h"
#include "election/group.h"

struct filter;

struct filter_file {
    int fd; /* stays the caller's; -1 for none */
    const char *name;
};

/* `group` must have a feed. */
struct filter *filter_new(struct app *app, struct group *group, struct filter_file when_not_leader,
                          struct filter_file control, struct error *error);

/* After app_run(). */
void filter_free(struct filter *filter);
