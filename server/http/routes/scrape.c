/* Prometheus's text format, printed as the client reads it: with many groups it runs to tens of
 * megabytes, which must neither be kept in memory nor keep the loop from its beat. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "election/elector.h"
#include "http/metrics.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/turn.h"

#define BLOCK_BYTES 16384
#define BLOCK_PIECES 1024 /* most are empty where the node has no streams */
#define PIECE_BYTES (2 * LIMIT_NAME_BYTES + 512)

struct scrape {
    const struct http *http;
    struct connection *connection;
    const struct metric *metric;
    bool described;      /* the metric's HELP and TYPE are out */
    struct group *group; /* the last one that it was printed for; referenced */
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

static void print_sample(struct scrape *scrape)
{
    double value = 0;
    if (!metric_read(scrape->metric, scrape->http, scrape->group, &value))
        return;
    char labels[sizeof "{group=\"\"}" + (size_t)2 * LIMIT_NAME_BYTES] = "";
    if (scrape->group) {
        char *end = stpcpy(labels, "{group=\"");
        for (const char *at = group_name(scrape->group); *at; at++) {
            if (*at == '"' || *at == '\\')
                *end++ = '\\';
            *end++ = *at;
        }
        stpcpy(end, "\"}");
    }
    snprintf(scrape->piece, sizeof scrape->piece, "pgbaton_%s%s %.15g\n", scrape->metric->name,
             labels, value);
}

static void move_to(struct scrape *scrape, struct group *group)
{
    if (group)
        group_ref(group);
    if (scrape->group)
        group_unref(scrape->group);
    scrape->group = group;
}

static void free_scrape(void *scrape)
{
    move_to(scrape, NULL);
    free(scrape);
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
    bool by_group = scrape->metric->scope != METRIC_NODE;
    if (by_group)
        move_to(scrape, elector_next(scrape->http->app->elector, scrape->group));
    if (scrape->group || !by_group)
        print_sample(scrape);
    if (!scrape->group) {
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

void handle_metrics(struct request *request)
{
    struct scrape *scrape = check_alloc(calloc(1, sizeof *scrape));
    scrape->http = request->http;
    scrape->connection = request->connection;
    scrape->metric = metrics;
    scrape->unsent = "# HELP pgbaton_build_info The version of pgbaton.\n"
                     "# TYPE pgbaton_build_info gauge\n"
                     "pgbaton_build_info{version=\"" PGBATON_BUILD_VERSION "\"} 1\n";
    socket_writer_tune_for_stream(&request->connection->writer);
    struct MHD_Response *response =
        response_from_reader(request, BLOCK_BYTES, read_body, scrape, free_scrape);
    response_set_type(response, "text/plain; version=0.0.4; charset=utf-8");
    reply_with(request, MHD_HTTP_OK, response);
}
