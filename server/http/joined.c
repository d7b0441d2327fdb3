#include "http/joined.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "http/server.h"

struct joined {
    const char *name; /* the group's, which outlives the server */
    struct group_settings settings;
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct joined *)a)->name, ((const struct joined *)b)->name);
}

static struct joined *find(const struct http *http, const struct group *group)
{
    struct joined key = {.name = group_name(group)};
    struct joined **found = tfind(&key, &http->joined, compare);
    return found ? *found : NULL;
}

void joined_remember(struct http *http, const struct group *group,
                     const struct group_settings *settings)
{
    joined_forget(http, group);
    struct joined *joined = check_alloc(malloc(sizeof *joined));
    *joined = (struct joined){group_name(group), *settings};
    CHECK(tsearch(joined, &http->joined, compare));
}

void joined_forget(struct http *http, const struct group *group)
{
    struct joined *joined = find(http, group);
    if (joined)
        tdelete(joined, &http->joined, compare);
    free(joined);
}

void joined_forget_all(struct http *http)
{
    tdestroy(http->joined, free);
    http->joined = NULL;
}

const struct group_settings *joined_settings(const struct http *http, const struct group *group)
{
    const struct joined *joined = find(http, group);
    return joined ? &joined->settings : settings_group(http->settings, group_name(group));
}
