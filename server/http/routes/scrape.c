/* Prometheus's text format, printed as the client reads it: with many groups it runs to tens of
 * megabytes, which must neither be kept in memory nor keep the loop from its beat. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/journal_survey.h"
#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "election/elector.h"
#include "election/witnesses.h"
#include "http/async_request.h"
#include "http/metrics.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/turn.h"

#define BLOCK_BYTES 16384
#define BLOCK_PIECES 1024 /* most are empty where the node has no streams */
#define PIECE_BYTES (2 * PROTOCOL_WITNESSES * (2 * LIMIT_NAME_BYTES + 64)) /* all witnesses */

struct scrape {
    const struct http *http;
    struct connection *connection;
    const struct metric *metric;
    bool described;      /* the metric's HELP and TYPE are out */
    struct group *group; /* the last one that it was printed for; a cursor */
    struct survey_share survey;
    const cJSON *journal; /* the same for the survey's results */
    const cJSON *consumer;
    char piece[PIECE_BYTES];
    const char *unsent; /* of the present piece */
};

static void describe(struct scrape *scrape)
{
    const char *name = scrape->metric->name;
    const char *suffix = strrchr(name, '_');
    snprintf(scrape->piece, sizeof scrape->piece, "# HELP pgbaton_%s %s\n# TYPE pgbaton_%s %s\n",
             name, scrape->metric->help, name,
             suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge");
}

static char *add_label(char *end, const char *before, const char *value)
{
    end = stpcpy(end, before);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            *end++ = '\\';
        *end++ = *value;
    }
    return stpcpy(end, "\"");
}

/* `group` and `consumer` may be NULL. */
static void print_sample(struct scrape *scrape, const char *group, const char *consumer,
                         double value)
{
    char labels[sizeof "{group=\"\",consumer=\"\"}" + (size_t)4 * LIMIT_NAME_BYTES] = "";
    if (group) {
        char *end = add_label(labels, "{group=\"", group);
        stpcpy(consumer ? add_label(end, ",consumer=\"", consumer) : end, "}");
    }
    snprintf(scrape->piece, sizeof scrape->piece, "pgbaton_%s%s %.15g\n", scrape->metric->name,
             labels, value);
}

static void free_scrape(void *user)
{
    struct scrape *scrape = user;
    group_move_cursor(&scrape->group, NULL);
    journal_survey_leave(&scrape->survey);
    free(scrape);
}

/* All in one piece, since they can change between two. Sessions can share a name. */
static void print_witnesses(struct scrape *scrape)
{
    struct ride_status ride = elector_ride_status(scrape->http->app->elector, clock_now_ms());
    char *end = scrape->piece;
    for (size_t i = 0; i < ride.witness_count; i++) {
        size_t first = 0;
        while (strcmp(ride.witnesses[first].id, ride.witnesses[i].id) != 0)
            first++;
        /* The name comes from the database, where anything may have written it. */
        if (first == i && text_check_name("", ride.witnesses[i].id, NULL)) {
            end = stpcpy(stpcpy(end, "pgbaton_"), scrape->metric->name);
            end = stpcpy(add_label(end, "{witness=\"", ride.witnesses[i].id), "} 1\n");
        }
    }
}

/* These two print the metric's next sample, if it has one there, and say whether more may follow.
 */

static bool print_from_memory(struct scrape *scrape)
{
    bool by_group = scrape->metric->scope != METRIC_NODE;
    if (by_group)
        group_move_cursor(&scrape->group, elector_next(scrape->http->app->elector, scrape->group));
    double value = 0;
    if ((scrape->group || !by_group) &&
        metric_read(scrape->metric, scrape->http, scrape->group, &value))
        print_sample(scrape, by_group ? group_name(scrape->group) : NULL, NULL, value);
    return scrape->group != NULL;
}

static bool print_from_survey(struct scrape *scrape)
{
    bool by_consumer = scrape->metric->scope == METRIC_CONSUMER;
    scrape->consumer = scrape->consumer ? scrape->consumer->next : NULL;
    if (!scrape->consumer) {
        scrape->journal =
            scrape->journal ? scrape->journal->next : journal_survey_first(&scrape->survey);
        const cJSON *consumers = json_member(json_member(scrape->journal, "journal"), "consumers");
        scrape->consumer = by_consumer ? cJSON_GetArrayItem(consumers, 0) : NULL;
    }
    const cJSON *subject = by_consumer ? scrape->consumer : json_member(scrape->journal, "journal");
    if (subject)
        print_sample(scrape, json_text(scrape->journal, "group", ""),
                     json_text(scrape->consumer, "name", NULL),
                     metric_read_stored(scrape->metric, subject));
    return scrape->journal != NULL;
}

/* Prints the next piece, which may be empty. */
static void print_piece(struct scrape *scrape)
{
    scrape->piece[0] = '\0';
    scrape->unsent = scrape->piece;
    if (!scrape->described) {
        describe(scrape);
        scrape->described = true;
        return;
    }
    enum metric_scope scope = scrape->metric->scope;
    bool more = false;
    if (scope == METRIC_WITNESS)
        print_witnesses(scrape);
    else if (scope == METRIC_STORED || scope == METRIC_CONSUMER)
        more = print_from_survey(scrape);
    else
        more = print_from_memory(scrape);
    if (!more) {
        scrape->metric++;
        scrape->described = false;
    }
}

static bool has_more(const struct scrape *scrape)
{
    return *scrape->unsent || scrape->metric->name;
}

static size_t fill_block(struct scrape *scrape, char *buffer, size_t room)
{
    size_t size = 0;
    for (int piece = 0; piece < BLOCK_PIECES && size < room && has_more(scrape); piece++) {
        if (!*scrape->unsent)
            print_piece(scrape);
        size_t part = strnlen(scrape->unsent, room - size);
        memcpy(buffer + size, scrape->unsent, part);
        scrape->unsent += part;
        size += part;
    }
    return size;
}

static ssize_t read_body(void *user, uint64_t position, char *buffer, size_t room)
{
    (void)position;
    struct scrape *scrape = user;
    while (has_more(scrape)) {
        if (!turn_take_step(scrape->connection, WORK_LONG_REPLY))
            return 0;
        size_t size = fill_block(scrape, buffer, room);
        if (size > 0)
            return (ssize_t)size;
    }
    return MHD_CONTENT_READER_END_OF_STREAM;
}

static void reply_with_scrape(struct request *request, struct scrape *scrape)
{
    socket_writer_tune_for_stream(&request->connection->writer);
    struct MHD_Response *response =
        response_from_reader(request, BLOCK_BYTES, read_body, scrape, free_scrape);
    response_set_type(response, "text/plain; version=0.0.4; charset=utf-8");
    reply_with(request, MHD_HTTP_OK, response);
}

/* A request that waits for the journals' figures. It goes on without them if the database is slow,
 * because the other metrics matter most then. */
struct waiting {
    struct scrape *scrape; /* until the reply takes it over */
};

static void stop_waiting(struct request *request)
{
    struct waiting *waiting = request->state;
    struct scrape *scrape = waiting->scrape;
    waiting->scrape = NULL;
    scrape->survey.done = NULL;
    async_end(request);
    reply_with_scrape(request, scrape);
}

static void release_waiting(struct request *request)
{
    const struct waiting *waiting = request->state;
    if (waiting->scrape)
        free_scrape(waiting->scrape);
}

static const struct async_ops waiting_ops = {
    .run = stop_waiting, .on_timer = stop_waiting, .release = release_waiting};

void handle_metrics(struct request *request)
{
    struct scrape *scrape = check_alloc(calloc(1, sizeof *scrape));
    scrape->http = request->http;
    scrape->connection = request->connection;
    scrape->metric = metrics;
    scrape->unsent = "# HELP pgbaton_build_info The version of pgbaton.\n"
                     "# TYPE pgbaton_build_info gauge\n"
                     "pgbaton_build_info{version=\"" PGBATON_BUILD_VERSION "\"} 1\n";
    scrape->survey = (struct survey_share){.done = async_schedule, .user = request};
    if (!journal_survey_join(request->http->app, &scrape->survey)) {
        reply_with_scrape(request, scrape);
        return;
    }
    struct waiting *waiting = async_begin(request, &waiting_ops, sizeof *waiting);
    waiting->scrape = scrape;
    async_set_timer(request, LIMIT_SURVEY_WAIT_MS);
    connection_pause(request->connection);
}
