#include "mirror/requests.h"

#include <string.h>

#include "base/check.h"

#define SESSION_IDS 5
/* Times are multiples of this, so that comparisons often meet their exact boundary. */
#define GRAIN_MS 50
/* Long enough that a reply has room for only two groups. */
#define NAME_BYTES 4000

static const char *const nodes[] = {"a", "b", "c", "d"};

static int64_t draw(struct requests *requests, int64_t least, int64_t most)
{
    return random_between(&requests->random, least, most);
}

static bool chance(struct requests *requests, int64_t percent)
{
    return random_percent(&requests->random, percent);
}

static int64_t draw_ms(struct requests *requests, int64_t most_ms)
{
    return GRAIN_MS * draw(requests, 0, most_ms / GRAIN_MS);
}

static const char *group_at(size_t place)
{
    static char names[MODEL_GROUPS][NAME_BYTES + 1];
    return memset(names[place], 'p' + (int)place, NAME_BYTES);
}

static const struct model_session *draw_session(struct requests *requests,
                                                const struct model *model)
{
    static const struct model_session unknown = {.shown = {.id = SESSION_IDS + 1}};
    if (model->session_count == 0 || chance(requests, 3))
        return &unknown;
    return &model->sessions[random_below(&requests->random, model->session_count)];
}

static struct claim draw_claim(struct requests *requests, const struct model *model,
                               const char *name)
{
    struct claim claim = {.name = name, .fed_ms = PROTOCOL_NONE, .idle_ms = PROTOCOL_NONE};
    claim.standing = chance(requests, 80) ? STANDING_READY : (enum standing)draw(requests, 0, 1);
    if (chance(requests, 10))
        claim.standing = STANDING_INELIGIBLE;
    claim.reason = chance(requests, 30) ? "unhealthy" : NULL;
    claim.priority = chance(requests, 15);
    claim.period_ms = draw_ms(requests, 400);
    claim.feed_timeout_ms = draw_ms(requests, 200);
    claim.highest_epoch = chance(requests, 10) ? requests->wall_ms + draw_ms(requests, 500) : 0;
    if (chance(requests, 80))
        claim.fed_ms = draw_ms(requests, 1000);
    if (chance(requests, 50))
        claim.idle_ms = draw_ms(requests, 500);
    claim.rebalance_after_ms = chance(requests, 70) ? draw_ms(requests, 200) : 0;
    claim.reason = chance(requests, 30) ? "service_failed" : NULL;
    claim.reread = chance(requests, 10);
    claim.yield = chance(requests, 70);
    claim.behind_ms = chance(requests, 50) ? draw_ms(requests, 500) : PROTOCOL_NONE;
    claim.mark = chance(requests, 50) ? "mark" : NULL;
    size_t place = model_find_group(model, name);
    if (place < model->group_count && model->groups[place].epoch > 0 && chance(requests, 40))
        claim.free = model->groups[place].epoch - chance(requests, 15);
    return claim;
}

static void draw_claims(struct requests *requests, const struct model *model, struct call *call)
{
    size_t first = random_below(&requests->random, MODEL_GROUPS);
    call->claims = requests->claims;
    call->claim_count = (size_t)draw(requests, 1, MODEL_GROUPS);
    for (size_t i = 0; i < call->claim_count; i++)
        requests->claims[i] = draw_claim(requests, model, group_at((first + i) % MODEL_GROUPS));
}

static void draw_progress(struct requests *requests, struct progress *progress)
{
    progress->known = true;
    progress->offset_ms = draw(requests, -500, 500);
    progress->laggard_count = (size_t)draw(requests, 0, PROTOCOL_LAGGARDS);
    for (size_t i = 0; i < progress->laggard_count; i++) {
        progress->laggards[i].name_hash = (uint32_t)random_next(&requests->random);
        progress->laggards[i].offset_ms = draw(requests, -PROTOCOL_LAG_MAX_MS, 0);
    }
}

static void draw_witnesses(struct requests *requests, struct witness_list *list)
{
    for (int64_t id = 1; id <= SESSION_IDS && list->count < PROTOCOL_WITNESSES; id++)
        if (chance(requests, 30))
            list->sessions[list->count++] = id;
}

static void draw_watch(struct requests *requests, struct call *call)
{
    for (int64_t id = 1; id <= SESSION_IDS; id++)
        if (id != call->session && chance(requests, 30))
            call->watch[call->watch_count++] = id;
    if (chance(requests, 10))
        call->watch[call->watch_count++] = MODEL_QUIET_SESSION;
    call->below = chance(requests, 10) ? draw(requests, 1, SESSION_IDS) : 0;
}

static void draw_call(struct requests *requests, const struct model *model, struct request *request)
{
    static const enum call_kind kinds[] = {
        CALL_OPEN_SESSION, CALL_OPEN_SESSION, CALL_BEAT,           CALL_BEAT,          CALL_BEAT,
        CALL_BEAT,         CALL_BEAT,         CALL_BEAT,           CALL_POLL,          CALL_REPORT,
        CALL_REPORT,       CALL_REPORT,       CALL_REPORT,         CALL_REPORT,        CALL_REPORT,
        CALL_SETTLE,       CALL_SETTLE,       CALL_EXPIRE_SESSION, CALL_EXPIRE_SESSION};
    struct call *call = &request->call;
    const struct model_session *target = draw_session(requests, model);
    call->kind = kinds[random_below(&requests->random, COUNT_OF(kinds))];
    if (chance(requests, 3))
        call->kind = CALL_CLOSE_SESSION;
    if (call_is_renewal(call) && chance(requests, 60))
        call->ride_out_ms = 9 * (GRAIN_MS + draw_ms(requests, GRAIN_MS));
    if (call->kind == CALL_BEAT && call->ride_out_ms > 0)
        draw_witnesses(requests, &call->witnesses);
    if (call->kind == CALL_EXPIRE_SESSION && model->path_quiet_ms > 0 && chance(requests, 60)) {
        call->target = MODEL_QUIET_SESSION;
    } else if (call->kind == CALL_OPEN_SESSION) {
        call->url = chance(requests, 90) ? "http://node" : NULL;
        call->lease_ms = chance(requests, 60) ? 1000 : call->lease_ms;
        call->session = draw(requests, 1, SESSION_IDS);
        call->id = nodes[random_below(&requests->random, COUNT_OF(nodes))];
    } else if (call->kind == CALL_BEAT && chance(requests, 50)) {
        draw_progress(requests, &call->progress);
    } else if (call->kind == CALL_REPORT) {
        draw_claims(requests, model, call);
    } else if (call->kind == CALL_SETTLE) {
        call->quiet_ms = chance(requests, 60) ? 0 : draw_ms(requests, 3000) - 1;
        request->lock_taken = chance(requests, 20);
    } else if (call->kind == CALL_EXPIRE_SESSION || call->kind == CALL_CLOSE_SESSION) {
        call->target = target->shown.id;
        call->brief = call->kind == CALL_CLOSE_SESSION && chance(requests, 30);
        call->target_beat = target->shown.beat - chance(requests, 25);
    }
}

static bool has_candidates(const struct model *model, size_t place)
{
    for (size_t i = 0; i < model->session_count; i++)
        if (!model->sessions[i].ended && model->sessions[i].candidates[place].exists)
            return true;
    return false;
}

static void draw_placement(struct requests *requests, const struct model *model, const char *node,
                           struct request *request)
{
    static const enum request_kind kinds[] = {REQUEST_PIN, REQUEST_UNPIN, REQUEST_UNPIN,
                                              REQUEST_FORGET, REQUEST_REBALANCE};
    request->kind = kinds[random_below(&requests->random, COUNT_OF(kinds))];
    if (request->kind == REQUEST_REBALANCE) {
        request->cause = chance(requests, 50) ? "priority" : "spread";
        return;
    }
    request->group = group_at(random_below(&requests->random, MODEL_GROUPS));
    if (request->kind == REQUEST_PIN) {
        request->node = chance(requests, 50) ? node : NULL;
        request->for_ms = chance(requests, 70) ? draw_ms(requests, 1000) : 0;
    }
    /* Few groups are ever without candidates, so chance alone would seldom find one. */
    for (size_t place = 0; request->kind == REQUEST_FORGET && place < model->group_count; place++)
        if (!has_candidates(model, place))
            request->group = model->groups[place].name;
}

struct request requests_next(struct requests *requests, struct model *model)
{
    if (chance(requests, 1))
        model->started++;
    requests->wall_ms += draw_ms(requests, GRAIN_MS);
    if (chance(requests, 3))
        requests->wall_ms += draw_ms(requests, 3000) - 1500;

    struct request request = {.wall_ms = requests->wall_ms};
    struct call *call = &request.call;
    const struct model_session *caller = draw_session(requests, model);
    call->session = caller->shown.id;
    call->number =
        chance(requests, 8) ? caller->last_call - chance(requests, 50) : ++requests->number;
    call->server = requests->server - (requests->server > 0 && chance(requests, 10));
    call->seen = draw(requests, model->version > 20 ? model->version - 20 : 0, model->version);
    call->lease_ms = 1000 + 2 * draw_ms(requests, 500);
    call->quiet_ms = PROTOCOL_NONE;
    call->reason = chance(requests, 70) ? "lease_expired" : "resigned";
    if (chance(requests, 4))
        requests->fenced = random_below(&requests->random, 2 * MODEL_GROUPS);
    if (requests->fenced < model->group_count)
        request.fenced = model->groups[requests->fenced].name;

    const char *node = nodes[random_below(&requests->random, COUNT_OF(nodes))];
    int64_t percent = draw(requests, 0, 99);
    if (percent < 2) {
        request.kind = REQUEST_END_SESSION;
    } else if (percent < 8) {
        request.kind = REQUEST_HANDOVER;
        request.group = group_at(random_below(&requests->random, MODEL_GROUPS));
        request.node = chance(requests, 50) ? node : NULL;
    } else if (percent < 14) {
        request.kind = percent < 10 ? REQUEST_DRAIN : REQUEST_UNDRAIN;
        request.node = node;
    } else if (percent < 24) {
        draw_placement(requests, model, node, &request);
    } else {
        draw_call(requests, model, &request);
        draw_watch(requests, call);
        request.released = chance(requests, 15);
    }
    return request;
}
