#include "follow/follower.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "stream/document.h"
#include "stream/key_reader.h"

#define PAUSE_FIRST_MS 10
#define PAUSE_MAX_MS 500
#define KEEPALIVES_PER_LEASE 5
#define KEEPALIVE_MAX_MS 5000

const char *const follow_from_names[] = {"window", "now", "oldest", NULL};

struct follower {
    const char *group;
    bool needs_key;
    bool skip_gaps;
    enum follow_from from; /* until there is a resume point */
    struct resume_point point;
    struct key_history history; /* kept with `key-order = unique` only */

    struct leader leader;
    struct key_spec key_spec; /* the leader's */
    int64_t ahead_epoch;      /* of the leader that last said that our key is ahead of its feed */
    int64_t old_epoch;        /* of a leader that knows no parameter for resuming but `after` */
    int pause_ms;
    bool told_of_repeats;
    struct error told[FOLLOW_LEADER_UNREADABLE + 1];
};

struct follower *follower_new(const struct follow_options *options)
{
    struct follower *follower = check_alloc(calloc(1, sizeof *follower));
    follower->group = options->group;
    follower->needs_key = options->needs_key;
    follower->skip_gaps = options->skip_gaps;
    follower->from = options->from;
    follower->point = options->start;
    return follower;
}

void follower_free(struct follower *follower)
{
    free(follower);
}

int64_t follower_keepalive_ms(const struct leader *leader)
{
    int64_t lease_ms = time_max(leader->lease_ms, LIMIT_LEASE_MIN_MS);
    return time_min(lease_ms / KEEPALIVES_PER_LEASE, KEEPALIVE_MAX_MS);
}

bool follower_begin(struct follower *follower, const struct leader *leader, int64_t now_ms,
                    char query[static FOLLOW_QUERY_SIZE], struct error *error)
{
    const struct resume_point *point = &follower->point;
    follower->leader = *leader;
    if (!key_spec_parse(&follower->key_spec, follower->leader.key, error))
        return error_set(error, ERROR_REFUSED, "cannot use the key of %s: %s", leader->url,
                         error->text);
    if (!leader->key[0] && (follower->needs_key || point->key.type != KEY_NONE))
        return error_set(error, ERROR_REFUSED, "cannot resume: group \"%s\" has no key at %s",
                         follower->group, leader->url);
    if (!leader->key[0] && !follower->told_of_repeats) {
        log_warn("this group has no key, so tuples may repeat after a takeover",
                 LOG_TEXT("group", follower->group));
        follower->told_of_repeats = true;
    }

    FILE *text = check_alloc(fmemopen(query, FOLLOW_QUERY_SIZE, "w"));
    (void)fprintf(text, "keepalive=%" PRId64 "ms", follower_keepalive_ms(leader));
    resume_point_write_key(point, text);
    if (leader->epoch != follower->old_epoch)
        resume_point_write_rest(point, leader->key_order, now_ms, text);
    if (!resume_point_is_set(point) && follower->from != FOLLOW_FROM_WINDOW)
        (void)fprintf(text, "&from=%s", follow_from_names[follower->from]);
    CHECK(fclose(text) == 0);
    return true;
}

static bool has_type(const struct follow_reply *reply, const char *type)
{
    const char *given = reply->content_type;
    return given && strcspn(given, "; \t") == strlen(type) &&
           strncasecmp(given, type, strlen(type)) == 0;
}

bool follower_on_stream(struct follower *follower, const struct follow_reply *reply,
                        struct error *error)
{
    if (reply->status != 200 || !has_type(reply, "application/x-ndjson"))
        return error_set(error, ERROR_REFUSED,
                         "%s answered HTTP %ld with %.100s, not with tuples; is this a pgbaton "
                         "node, or a gateway in front of one?",
                         follower->leader.url, reply->status,
                         reply->content_type ? reply->content_type : "no Content-Type");
    struct resume_point *point = &follower->point;
    if (point->key.type == KEY_NONE) {
        if (point->epoch != 0 && (point->position < 0 || reply->position < 0))
            log_warn("resumed without a key or a position, so tuples may be missing",
                     LOG_TEXT("group", follower->group));
        /* The node may have been elected again since the database was asked. */
        point->epoch = reply->epoch != 0 ? reply->epoch : follower->leader.epoch;
        point->position = reply->position;
    }
    follower->pause_ms = 0;
    follower->ahead_epoch = 0;
    memset(follower->told, 0, sizeof follower->told);
    return true;
}

static bool take_key(struct follower *follower, const char *line, const char *end,
                     struct error *error)
{
    struct key key;
    if (!key_of_line(&follower->key_spec, line, (size_t)(end - line), end + 1, &key, NULL))
        return error_set(error, ERROR_REFUSED, "the leader sent a tuple without its key \"%s\"",
                         follower->leader.key);
    /* A key has far more space than most use, and this can run for every line. */
    memcpy(&follower->point.key, &key,
           offsetof(struct key, bytes) + (key.type == KEY_INTEGER ? 0 : key.size));
    return true;
}

bool follower_on_delivered(struct follower *follower, const char *lines, size_t size,
                           int64_t seen_ms, struct error *error)
{
    struct resume_point *point = &follower->point;
    if (size == 0)
        return true;
    const char *end = lines + size - 1;
    if (!follower->leader.key[0]) {
        for (const char *at = lines; point->position >= 0 && at < end; at++) {
            at = rawmemchr(at, '\n');
            point->position++;
        }
        return true;
    }

    /* Rising keys fix their own order, so only the last line has to be read. */
    const char *before_last = memrchr(lines, '\n', size - 1);
    const char *last = before_last ? before_last + 1 : lines;
    bool unique = follower->leader.key_order == STREAM_KEY_UNIQUE;
    if (!unique)
        follower->history.count = 0;
    else if (follower->history.count == 0 && point->key.type != KEY_NONE)
        key_history_add(&follower->history, &point->key);
    for (const char *line = unique ? lines : last; line < end;) {
        const char *newline = rawmemchr(line, '\n');
        if (!take_key(follower, line, newline, error))
            return false;
        if (unique)
            key_history_add(&follower->history, &point->key);
        line = newline + 1;
    }
    fingerprint_line(last, (size_t)(end - last), point->digest);
    fingerprint_history(&follower->history, point->order);
    point->seen_ms = seen_ms;
    return true;
}

/* 409 or 410: the leader cannot go on from our resume point. */
static bool on_gap(struct follower *follower, const struct follow_reply *reply, struct error *error)
{
    struct key oldest;
    bool holds_any = document_key(reply->body, reply->body_size, "oldest_key", &oldest);
    /* A leader with no input yet proves nothing, and one whose feed has died is about to yield. */
    if (reply->status == 409 && (!holds_any || follower->ahead_epoch != follower->leader.epoch)) {
        follower->ahead_epoch = holds_any ? follower->leader.epoch : 0;
        follower_on_obstacle(follower, FOLLOW_LEADER_UNREADABLE, error);
        return true;
    }
    char json[KEY_JSON_SIZE];
    if (holds_any)
        error_set(error, ERROR_CONFLICT, "%s; the oldest key held is %.300s", error->text,
                  key_to_json(&oldest, json));
    if (!follower->skip_gaps)
        return error_set(error, ERROR_CONFLICT, "gap: %s", error->text);
    log_warn("gap skipped", LOG_TEXT("group", follower->group), LOG_TEXT("reason", error->text));
    follower->point = (struct resume_point){0};
    follower->history.count = 0;
    follower->from = FOLLOW_FROM_OLDEST;
    return true;
}

bool follower_on_refusal(struct follower *follower, const struct follow_reply *reply,
                         struct error *error)
{
    /* A gateway's own 409 or 410 says nothing about tuples. */
    if ((reply->status == 409 || reply->status == 410) &&
        has_type(reply, "application/problem+json"))
        return on_gap(follower, reply, error);
    if (reply->status == 400 && strstr(error->text, "unknown query parameter") &&
        follower->old_epoch != follower->leader.epoch) {
        log_warn("the leader runs an older pgbaton, which cannot detect every gap",
                 LOG_TEXT("group", follower->group));
        follower->old_epoch = follower->leader.epoch;
        return true;
    }
    if (reply->status == 400 || error->kind == ERROR_REFUSED)
        return error_set(error, ERROR_REFUSED, "%s", error->text);
    /* These two are usual in a takeover, so they are logged only if they last. */
    if ((reply->status != 307 && reply->status != 503) || follower->pause_ms == PAUSE_MAX_MS)
        follower_on_obstacle(follower, FOLLOW_LEADER_UNREADABLE, error);
    return true;
}

void follower_on_obstacle(struct follower *follower, enum follow_obstacle obstacle,
                          const struct error *reason)
{
    if (!reason->text[0] || strcmp(reason->text, follower->told[obstacle].text) == 0)
        return;
    follower->told[obstacle] = *reason;
    log_warn("waiting", LOG_TEXT("group", follower->group), LOG_TEXT("reason", reason->text));
}

int follower_pause_ms(struct follower *follower)
{
    int pause_ms = follower->pause_ms;
    follower->pause_ms = (int)time_min(2 * pause_ms + PAUSE_FIRST_MS, PAUSE_MAX_MS);
    return pause_ms;
}

const struct resume_point *follower_resume_point(const struct follower *follower)
{
    return &follower->point;
}
