#include "app/consumer.h"

#include "app/hosted_group.h"

struct consumer *consumer_open(struct app *app, const struct group *group,
                               const struct cursor_request *request, int64_t now_ms,
                               struct error *error)
{
    const struct error *refusal = hosted_refusal(group);
    if (refusal) {
        *error = *refusal;
        return NULL;
    }
    bool reads_output = request->port == CURSOR_TUPLES || request->port == CURSOR_OUT;
    if (reads_output && (hosted_writer(group) || !hosted_stream(group)))
        return journal_consumer_open(app, group, request, error);
    if (request->port == CURSOR_TUPLES && !group_leads(group, now_ms)) {
        error_set(error, ERROR_UNAVAILABLE, "this node does not lead the group");
        return NULL;
    }
    return memory_consumer_open(group, request, now_ms, error);
}
