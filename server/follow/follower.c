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
#define PATIENCE_MS 5000 /* beyond the longest silence that a healthy leader keeps */

const char *const follow_from_names[] = {"window", "now", "oldest", NULL};

struct follower {
    const char *group;
    bool needs_key;
    bool skip_gaps;
    bool lossy;
    bool quiet;
    enum follow_from from; /* until there is a resume point */
    struct resume_point point;
    struct key_history *history; /* NULL unless the keys are unique */

    struct leader leader;
    struct key_spec key_spec; /* the leader's */
    bool was_ahead;           /* the leader's last reply said that our key is ahead of its feed */
    bool leader_is_old;       /* it knows no parameter for resuming but `after` */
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
    follower->lossy = options->lossy;
    follower->quiet = options->quiet;
    follower->from = options->from;
    follower->point = options->start;
    return follower;
}

static void forget_history(struct follower *follower)
{
    free(follower->history);
    follower->history = NULL;
}

void follower_free(struct follower *follower)
{
    forget_history(follower);
    free(follower);
}

static void warn(const struct follower *follower, const char *message, const char *reason)
{
    if (!follower->quiet)
        log_warn(message, LOG_TEXT("group", follower->group), LOG_TEXT("reason", reason));
}

int64_t follower_keepalive_ms(const struct leader *leader)
{
    int64_t lease_ms = time_max(leader->lease_ms, LIMIT_LEASE_MIN_MS);
    return time_min(lease_ms / KEEPALIVES_PER_LEASE, KEEPALIVE_MAX_MS);
}

enum follow_silence follower_judge_silence(const struct leader *leader, int64_t silent_ms)
{
    if (silent_ms > leader->lease_ms + leader->options.period_ms + PATIENCE_MS)
        return FOLLOW_SILENCE_TOO_LONG;
    return silent_ms > 2 * follower_keepalive_ms(leader) ? FOLLOW_SILENCE_SUSPECT
                                                         : FOLLOW_SILENCE_USUAL;
}

void follower_set_leader(struct follower *follower, const struct leader *leader)
{
    if (leader->epoch != follower->leader.epoch) {
        follower->was_ahead = follower->leader_is_old = false;
        follower->pause_ms = 0;
    }
    follower->leader = *leader;
}

const struct leader *follower_leader(const struct follower *follower)
{
    return &follower->leader;
}

void follower_miss_nothing_from_now(struct follower *follower)
{
    if (follower->from == FOLLOW_FROM_NOW)
        follower->from = FOLLOW_FROM_WINDOW;
}

static bool use_leaders_key(struct follower *follower, struct error *error)
{
    const struct leader *leader = &follower->leader;
    const char *key = leader->options.key;
    if (!key_spec_parse(&follower->key_spec, key, error))
        return error_set(error, ERROR_REFUSED, "cannot use the key of %s: %s", leader->url,
                         error->text);
    if (!key[0] && (follower->needs_key || follower->point.key.type != KEY_NONE))
        return error_set(error, ERROR_REFUSED, "cannot resume: group \"%s\" has no key at %s",
                         follower->group, leader->url);
    if (!key[0] && !follower->told_of_repeats) {
        warn(follower, "this group has no key, so tuples may repeat after a takeover", NULL);
        follower->told_of_repeats = true;
    }
    return true;
}

bool follower_begin(struct follower *follower, const struct leader *leader, int64_t now_ms,
                    char query[static FOLLOW_QUERY_SIZE], struct error *error)
{
    const struct resume_point *point = &follower->point;
    follower_set_leader(follower, leader);
    if (!leader->key_is_assumed && !use_leaders_key(follower, error))
        return false;

    FILE *text = check_alloc(fmemopen(query, FOLLOW_QUERY_SIZE, "w"));
    (void)fprintf(text, "keepalive=%" PRId64 "ms", follower_keepalive_ms(leader));
    resume_point_write_key(point, text);
    if (!follower->leader_is_old)
        resume_point_write_rest(point, now_ms, text);
    if (!resume_point_is_set(point) && follower->from != FOLLOW_FROM_WINDOW)
        (void)fprintf(text, "&from=%s", follow_from_names[follower->from]);
    if (follower->lossy)
        (void)fputs("&lossy=true", text);
    CHECK(fclose(text) == 0);
    return true;
}

void follower_write_request(const struct follower *follower, struct cursor_request *request,
                            char after[static LIMIT_KEY_BYTES + 1])
{
    static const enum cursor_from starts[] = {[FOLLOW_FROM_WINDOW] = CURSOR_FROM_DEFAULT,
                                              [FOLLOW_FROM_NOW] = CURSOR_FROM_NOW,
                                              [FOLLOW_FROM_OLDEST] = CURSOR_FROM_OLDEST};
    resume_point_to_request(&follower->point, request, after);
    if (!resume_point_is_set(&follower->point))
        request->from = starts[follower->from];
    request->lossy = follower->lossy;
}

static void note_start(struct follower *follower, const struct follow_reply *reply)
{
    struct resume_point *point = &follower->point;
    /* A journal has no epoch, and only a key names a place in it. */
    if (reply->has_options && reply->epoch == 0) {
        point->epoch = 0;
        follower_miss_nothing_from_now(follower);
        return;
    }
    if (point->epoch != 0 && (point->position < 0 || reply->position < 0))
        warn(follower, "resumed without a key or a position, so tuples may be missing", NULL);
    /* The node may have been elected again since the database was asked. */
    point->epoch = reply->epoch != 0 ? reply->epoch : follower->leader.epoch;
    point->position = reply->position;
}

bool follower_on_stream(struct follower *follower, const struct follow_reply *reply,
                        struct error *error)
{
    if (reply->status != 200 || !follow_reply_has_type(reply, FOLLOW_LINES_TYPE))
        return error_set(error, ERROR_REFUSED,
                         "%s answered HTTP %ld with %s, not with tuples; is this a pgbaton "
                         "node, or a gateway in front of one?",
                         follower->leader.url, reply->status,
                         reply->content_type[0] ? reply->content_type : "no Content-Type");
    if (reply->has_options) {
        int64_t period_ms = follower->leader.options.period_ms;
        follower->leader.options = reply->options;
        follower->leader.options.period_ms = period_ms;
    }
    if (!use_leaders_key(follower, error))
        return false;
    if (follower->point.key.type == KEY_NONE)
        note_start(follower, reply);
    follower->pause_ms = 0;
    follower->was_ahead = false;
    memset(follower->told, 0, sizeof follower->told);
    return true;
}

bool follower_key_of(const struct follower *follower, const char *line, const char *newline,
                     struct key *key)
{
    key->type = KEY_NONE;
    return !follower->leader.options.key[0] ||
           key_of_line(&follower->key_spec, line, (size_t)(newline - line), newline + 1, key, NULL);
}

static bool take_key(struct follower *follower, const char *line, const char *newline,
                     struct error *error)
{
    struct key key;
    if (!follower_key_of(follower, line, newline, &key))
        return error_set(error, ERROR_REFUSED, "the leader sent a tuple without its key \"%s\"",
                         follower->leader.options.key);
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
    if (!follower->leader.options.key[0]) {
        for (const char *at = lines; point->position >= 0 && at < end; at++) {
            at = rawmemchr(at, '\n');
            point->position++;
        }
        return true;
    }

    /* Rising keys fix their own order, so only the last line has to be read. */
    const char *before_last = memrchr(lines, '\n', size - 1);
    const char *last = before_last ? before_last + 1 : lines;
    bool unique = follower->leader.options.key_order == STREAM_KEY_UNIQUE && !follower->lossy;
    if (!unique) {
        forget_history(follower);
    } else if (!follower->history) {
        follower->history = check_alloc(calloc(1, sizeof *follower->history));
        if (point->key.type != KEY_NONE)
            key_history_add(follower->history, &point->key);
    }
    for (const char *line = unique ? lines : last; line < end;) {
        const char *newline = rawmemchr(line, '\n');
        if (!take_key(follower, line, newline, error))
            return false;
        if (unique)
            key_history_add(follower->history, &point->key);
        line = newline + 1;
    }
    fingerprint_line(last, (size_t)(end - last), point->digest);
    point->order[0] = '\0';
    if (unique)
        fingerprint_history(follower->history, point->order);
    point->seen_ms = seen_ms;
    return true;
}

bool follower_on_gap(struct follower *follower, bool is_ahead, const struct key *oldest,
                     struct error *error)
{
    bool holds_any = oldest->type != KEY_NONE;
    /* A leader with no input yet proves nothing, and one whose feed has died is about to yield. */
    if (is_ahead && (!holds_any || !follower->was_ahead)) {
        follower->was_ahead = holds_any;
        follower_on_obstacle(follower, FOLLOW_LEADER_UNREADABLE, error);
        return true;
    }
    char json[KEY_JSON_SIZE];
    if (holds_any)
        error_set(error, ERROR_CONFLICT, "%s; the oldest key held is %.300s", error->text,
                  key_to_json(oldest, json));
    if (!follower->skip_gaps)
        return error_set(error, ERROR_CONFLICT, "gap: %s", error->text);
    warn(follower, "gap skipped", error->text);
    follower->point = (struct resume_point){0};
    forget_history(follower);
    follower->from = FOLLOW_FROM_OLDEST;
    return true;
}

bool follower_on_refusal(struct follower *follower, const struct follow_reply *reply,
                         struct error *error)
{
    /* A gateway's own 409 or 410 says nothing about tuples. */
    if ((reply->status == 409 || reply->status == 410) &&
        follow_reply_has_type(reply, FOLLOW_PROBLEM_TYPE)) {
        struct key oldest;
        (void)document_key(reply->body, reply->body_size, "oldest_key", &oldest);
        return follower_on_gap(follower, reply->status == 409, &oldest, error);
    }
    follower->was_ahead = false;
    if (reply->status == 400 && strstr(error->text, "unknown query parameter") &&
        !follower->leader_is_old) {
        warn(follower, "the leader runs an older pgbaton, which cannot detect every gap", NULL);
        follower->leader_is_old = true;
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
    warn(follower, "waiting", reason->text);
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
