/* Text for traces, and for comparing the model with PostgreSQL. Names are cut short. */
#include <inttypes.h>

#include "model/model.h"
#include "store/calls.h"

static const char *const standings[] = {
    [STANDING_LEAVING] = "leaving",
    [STANDING_FAILING] = "failing",
    [STANDING_READY] = "ready",
    [STANDING_INELIGIBLE] = "ineligible",
};

static void print_number(FILE *out, const char *label, int64_t number, int64_t absent)
{
    if (number != absent)
        fprintf(out, " %s=%" PRId64, label, number);
}

static void print_text(FILE *out, const char *label, const char *text)
{
    if (text)
        fprintf(out, " %s=%.24s", label, text);
}

static void print_progress(FILE *out, const struct progress *progress)
{
    if (!progress->known)
        return;
    fprintf(out, " progress=%" PRId64, progress->offset_ms);
    for (size_t i = 0; i < progress->laggard_count; i++)
        fprintf(out, ",%" PRIx32 ":%" PRId64, progress->laggards[i].name_hash,
                progress->laggards[i].offset_ms);
}

static void print_witnesses(FILE *out, const struct witness_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        print_number(out, "witness", list->sessions[i], 0);
}

static void print_claim(FILE *out, const struct claim *claim)
{
    fprintf(out, " [%.8s %s%s%s", claim->name, standings[claim->standing],
            claim->reread ? " reread" : "", claim->yield ? " yield" : "");
    print_number(out, "fed", claim->fed_ms, PROTOCOL_NONE);
    print_number(out, "idle", claim->idle_ms, PROTOCOL_NONE);
    print_number(out, "free", claim->free, 0);
    print_text(out, "mark", claim->mark);
    print_number(out, "behind", claim->behind_ms, PROTOCOL_NONE);
    fputc(']', out);
}

const char *model_function(const struct request *request)
{
    static const char *const functions[] = {[REQUEST_END_SESSION] = "end_session",
                                            [REQUEST_HANDOVER] = "handover",
                                            [REQUEST_DRAIN] = "drain",
                                            [REQUEST_UNDRAIN] = "drain",
                                            [REQUEST_PIN] = "pin",
                                            [REQUEST_UNPIN] = "unpin",
                                            [REQUEST_FORGET] = "forget",
                                            [REQUEST_REBALANCE] = "rebalance"};
    return request->kind == REQUEST_CALL ? calls_function(&request->call)
                                         : functions[request->kind];
}

void model_print_request(FILE *out, const struct request *request)
{
    const struct call *call = &request->call;
    fprintf(out, "%s%s", model_function(request), request->kind == REQUEST_UNDRAIN ? " undo" : "");
    print_number(out, "for", request->for_ms, 0);
    print_text(out, "cause", request->cause);
    print_text(out, "group", request->group);
    print_text(out, "node", request->node);
    print_number(out, "session", call->session, 0);
    if (request->kind != REQUEST_CALL)
        return;
    fprintf(out, " call=%" PRId64 " server=%" PRId64 " seen=%" PRId64, call->number, call->server,
            call->seen);
    print_number(out, "target", call->target, 0);
    print_number(out, "beat", call->target_beat, 0);
    print_number(out, "quiet", call->quiet_ms, PROTOCOL_NONE);
    for (size_t i = 0; i < call->watch_count; i++)
        print_number(out, "watch", call->watch[i], 0);
    print_number(out, "below", call->below, 0);
    print_progress(out, &call->progress);
    print_witnesses(out, &call->witnesses);
    for (size_t i = 0; i < call->claim_count; i++)
        print_claim(out, &call->claims[i]);
}

static void print_group(FILE *out, const struct reply_group *group)
{
    fprintf(out, " [%.8s main=%" PRId64 " guard=%" PRId64 " epoch=%" PRId64 "%s", group->name,
            group->main, group->guard, group->epoch, group->starved ? " starved" : "");
    fputs(group->forgotten ? " forgotten" : "", out);
    print_text(out, "reason", group->reason);
    print_text(out, "mark", group->mark);
    print_number(out, "behind", group->behind_ms, PROTOCOL_NONE);
    print_text(out, "blocked_by", group->blocked_by);
    print_number(out, "main_fed", group->main_fed_ms, PROTOCOL_NONE);
    fputc(']', out);
}

void model_print_reply(FILE *out, const struct reply *reply)
{
    fprintf(out, "seen=%" PRId64 "%s", reply->seen, reply->more ? " more" : "");
    print_text(out, "refusal", reply->refusal);
    print_number(out, "quiet", reply->quiet_ms, 0);
    print_number(out, "retries", reply->retries, PROTOCOL_NONE);
    print_number(out, "rejected", (int64_t)reply->rejected_count, 0);
    for (size_t i = 0; i < reply->session_count; i++) {
        const struct reply_session *session = &reply->sessions[i];
        fprintf(out, " (%" PRId64 " beat=%" PRId64 " lease=%" PRId64 " seen=%" PRId64, session->id,
                session->beat, session->lease_ms, session->seen);
        print_progress(out, &session->progress);
        fputc(')', out);
    }
    for (size_t i = 0; i < reply->gone_count; i++)
        print_number(out, "gone", reply->gone[i], 0);
    print_number(out, "more_below", reply->more_below, 0);
    for (size_t i = 0; i < reply->owner_count; i++) {
        print_number(out, "owner", reply->owners[i].session, 0);
        print_text(out, "name", reply->owners[i].id);
        print_number(out, "lease", reply->owners[i].lease_ms, 0);
    }
    for (size_t i = 0; i < reply->offer_count; i++) {
        print_number(out, "offer", reply->offers[i].session, 0);
        print_text(out, "at", reply->offers[i].url);
    }
    for (size_t i = 0; i < reply->group_count; i++)
        print_group(out, &reply->groups[i]);
}

static void print_candidate(FILE *out, const char *group, const struct model_candidate *candidate)
{
    fprintf(out, " [%.8s %s priority=%" PRId32 " since=%" PRId64 " highest=%" PRId64, group,
            standings[candidate->standing], candidate->priority, candidate->since_ms,
            candidate->highest_epoch);
    print_number(out, "fed", candidate->fed_since_ms, MODEL_NULL);
    print_number(out, "idle", candidate->idle_since_ms, MODEL_NULL);
    print_number(out, "unhealthy", candidate->unhealthy_at_ms, MODEL_NULL);
    print_number(out, "standing", candidate->standing_since_ms, MODEL_NULL);
    fputc(']', out);
}

/* mirror/schema.sql writes the same from the real tables. */
void model_print_tables(FILE *out, const struct model *model)
{
    print_number(out, "path_quiet", model->path_quiet_ms, 0);
    for (size_t i = 0; i < model->session_count; i++) {
        const struct model_session *session = &model->sessions[i];
        fprintf(out, " (%" PRId64 " call=%" PRId64 " expires=%" PRId64 " led=%" PRId64 "%s",
                session->shown.id, session->last_call, session->expires_ms, session->led,
                session->ended ? " ended" : "");
        print_witnesses(out, &session->witnesses);
        print_number(out, "resumed", session->resumed_ms, MODEL_NULL);
        for (size_t place = 0; place < model->group_count; place++)
            if (session->candidates[place].exists)
                print_candidate(out, model->groups[place].name, &session->candidates[place]);
        fputc(')', out);
    }
    for (size_t place = 0; place < model->group_count; place++) {
        const struct model_group *group = &model->groups[place];
        fprintf(out,
                " [%.8s version=%" PRId64 " main=%" PRId64 " guard=%" PRId64 " epoch=%" PRId64
                " retries=%" PRId64 "%s",
                group->name, group->version, group->main, group->guard, group->epoch,
                group->retries, group->rebalances ? " rebalances" : "");
        print_text(out, "pin", group->pinned_to);
        print_number(out, "until", group->pinned_until_ms, MODEL_NULL);
        fputc(']', out);
    }
    print_number(out, "rebalance", model->rebalance_at_ms, MODEL_NULL);
    print_number(out, "awaited", model->awaited[0] ? model->awaited_until_ms : MODEL_NULL,
                 MODEL_NULL);
}
