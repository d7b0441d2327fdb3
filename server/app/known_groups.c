#include "app/known_groups.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "json/json.h"

#define DEFAULT_LIMIT 100

cJSON *known_group_json(const struct group_status *status, const char *why)
{
    cJSON *json = json_object();
    json_add_text(json, "group", status->name);
    json_add_text(json, "partial", why);
    json_add_text(json, "leader_id", status->leader_id);
    json_add_text(json, "leader_url", status->leader_url);
    json_add_epoch(json, "leader_epoch", status->leader_epoch);
    return json;
}

static bool matches(const struct group_status *status, const struct group_page *page)
{
    return status->known && (!page->after || strcmp(status->name, page->after) > 0) &&
           (!page->search || strcasestr(status->name, page->search)) &&
           !(page->leaderless && status->leader_id);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

cJSON *known_groups_page(const struct elector *elector, struct group_page page, const char *why)
{
    int64_t now_ms = clock_now_ms();
    const char **names = (const char **)check_alloc(malloc(LIMIT_GROUPS * sizeof *names));
    int64_t total = 0;
    int64_t found = 0;
    for (const struct group *group = NULL; (group = elector_next(elector, group));) {
        struct group_status status = group_status(group, now_ms);
        total += status.known;
        if (found < LIMIT_GROUPS && matches(&status, &page))
            names[found++] = status.name;
    }
    int64_t limit = page.limit ? page.limit : DEFAULT_LIMIT;
    int64_t end = page.count || found < page.skip + limit ? found : page.skip + limit;

    cJSON *json = json_object();
    cJSON *groups = json_add(json, "groups", cJSON_CreateArray());
    if (!page.count)
        qsort((void *)names, (size_t)found, sizeof *names, compare_names);
    for (int64_t i = page.skip; !page.count && i < end; i++) {
        struct group_status status = group_status(elector_find(elector, names[i]), now_ms);
        CHECK(cJSON_AddItemToArray(groups, known_group_json(&status, why)));
    }
    json_add_text(json, "next", end < found ? names[end - 1] : NULL);
    json_add_integer(json, "count", end > page.skip ? end - page.skip : 0);
    json_add_integer(json, "total", total);
    free((void *)names);
    return json;
}
