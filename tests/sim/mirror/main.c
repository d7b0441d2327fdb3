/* pgbaton-mirror URI SCHEMA SEED COUNT: runs the same random requests through the model and through
 * sql/, and compares each reply, the notifications and the tables. Requests and replies go through
 * the node's own encoder and decoder. tests/e2e/test_model.py prepares the schema. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <libpq-fe.h>

#include "base/check.h"
#include "mirror/requests.h"
#include "store/calls.h"

#define FIRST_WALL_MS INT64_C(1800000000000)

struct mirror {
    PGconn *caller;
    PGconn *rival;       /* holds locks */
    int64_t *server_ids; /* the real one for each of the model's, once a reply has shown it */
    struct requests requests;
    struct model model;
    struct answer answer;
};

/* Returns the first value of the last statement, for the caller to free. */
__attribute__((format(printf, 2, 3))) static char *query(PGconn *connection, const char *format,
                                                         ...)
{
    char *sql = NULL;
    va_list arguments;
    va_start(arguments, format);
    CHECK(vasprintf(&sql, format, arguments) > 0);
    va_end(arguments);
    PGresult *result = PQexec(connection, sql);
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK) {
        fprintf(stderr, "%.300s\n%s", sql, PQerrorMessage(connection));
        exit(1);
    }
    char *value = check_alloc(strdup(PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : ""));
    PQclear(result);
    free(sql);
    return value;
}

static PGconn *connect_to(const char *uri, const char *schema)
{
    PGconn *connection = PQconnectdb(uri);
    free(query(connection,
               "SET search_path = \"%s\", pg_catalog, pg_temp; SET synchronous_commit = off",
               schema));
    return connection;
}

static char *encode(const struct mirror *mirror, const struct request *request)
{
    struct call call = request->call;
    call.server = mirror->server_ids[call.server];
    char *text = check_alloc(calls_encode(&call, "", "host", "UTF8"));
    if (request->kind == REQUEST_CALL && !request->released)
        return text;
    cJSON *json = cJSON_Parse(text);
    free(text);
    cJSON_DeleteItemFromObject(json, "watch");
    if (request->group)
        cJSON_AddStringToObject(json, "group", request->group);
    if (request->node)
        cJSON_AddStringToObject(json, request->group ? "to" : "id", request->node);
    if (request->for_ms != 0)
        cJSON_AddNumberToObject(json, "for_ms", (double)request->for_ms);
    if (request->cause)
        cJSON_AddStringToObject(cJSON_AddObjectToObject(json, "from"), "cause", request->cause);
    cJSON_AddBoolToObject(json, "drained", request->kind == REQUEST_DRAIN);
    text = check_alloc(cJSON_PrintUnformatted(json));
    cJSON_Delete(json);
    return text;
}

static char *call_sql(const struct mirror *mirror, const struct request *request)
{
    if (request->fenced || request->lock_taken)
        free(query(mirror->rival,
                   "BEGIN; SELECT FROM guards WHERE group_id = (SELECT id FROM mains WHERE name = "
                   "'%s') FOR KEY SHARE; SELECT %s",
                   request->fenced ? request->fenced : "",
                   request->lock_taken ? "lock_path('')" : "true"));
    char *json = encode(mirror, request);
    char *reply =
        query(mirror->caller,
              "SET mirror.wall_ms = %" PRId64 "; SET mirror.started = %" PRId64 "; SELECT %s('%s')",
              request->wall_ms, mirror->model.started, model_function(request), json);
    free(json);
    if (request->fenced || request->lock_taken)
        free(query(mirror->rival, "ROLLBACK"));
    return reply;
}

static void print_notices(FILE *out, const struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *notice = &notices->list[i];
        fprintf(out, "\n  notice: version=%" PRId64 " nodes=%" PRId64, notice->version,
                notice->node_count);
        for (size_t j = 0; j < notice->concerned_count; j++)
            fprintf(out, " concerns=%" PRId64, notice->concerned[j]);
    }
    fputs("\n  tables:", out);
}

/* The model numbers its servers. Each must keep one real id, which no earlier one had. */
static bool matches_server(struct mirror *mirror, int64_t id)
{
    int64_t server = mirror->requests.server = mirror->model.server;
    for (int64_t earlier = 1; earlier < server; earlier++)
        if (mirror->server_ids[earlier] == id)
            return false;
    if (mirror->server_ids[server] == 0)
        mirror->server_ids[server] = id;
    return mirror->server_ids[server] == id;
}

static void print_sql(FILE *out, struct mirror *mirror, const struct request *request)
{
    char *text = call_sql(mirror, request);
    if (request->kind == REQUEST_CALL) {
        struct parsed_reply parsed;
        struct error error;
        CHECK(calls_decode(text, &parsed, &error));
        model_print_reply(out, &parsed.reply);
        if (!matches_server(mirror, parsed.reply.server))
            fputs(" from another server", out);
        calls_free_reply(&parsed);
    }
    free(text);

    text = query(mirror->caller, "SELECT print_tables()");
    struct notices notices = {0};
    for (PGnotify *notice = NULL; (notice = PQnotifies(mirror->caller)); PQfreemem(notice)) {
        CHECK(notices.count < COUNT_OF(notices.list));
        calls_decode_notice(notice->extra, &notices.list[notices.count++]);
    }
    print_notices(out, &notices);
    fputs(text, out);
    free(text);
}

static void print_model(FILE *out, struct mirror *mirror, const struct request *request)
{
    if (request->kind == REQUEST_CALL)
        model_print_reply(out, &mirror->answer.reply);
    print_notices(out, &mirror->answer.notices);
    model_print_tables(out, &mirror->model);
}

static char *capture(void (*print)(FILE *, struct mirror *, const struct request *),
                     struct mirror *mirror, const struct request *request)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = check_alloc(open_memstream(&text, &size));
    print(out, mirror, request);
    fclose(out);
    return text;
}

static bool compare_next(struct mirror *mirror)
{
    struct request request = requests_next(&mirror->requests, &mirror->model);
    model_run(&mirror->model, &request, &mirror->answer);
    char *modelled = capture(print_model, mirror, &request);
    char *real = capture(print_sql, mirror, &request);
    printf("at %" PRId64 ": ", request.wall_ms);
    model_print_request(stdout, &request);
    printf("%s%s\n  SQL: %s\n", request.fenced ? " fenced" : "",
           request.lock_taken ? " locked" : "", real);
    bool same = strcmp(modelled, real) == 0;
    if (!same)
        printf("  but the model: %s\n", modelled);
    free(modelled);
    free(real);
    return same;
}

int main(int argc, char **argv)
{
    static struct mirror mirror = {.requests = {.wall_ms = FIRST_WALL_MS}};
    CHECK(argc == 5);
    size_t count = strtoull(argv[4], NULL, 10);
    mirror.requests.random.state = strtoull(argv[3], NULL, 10);
    mirror.server_ids = check_alloc(calloc(count + 2, sizeof *mirror.server_ids));
    mirror.caller = connect_to(argv[1], argv[2]);
    mirror.rival = connect_to(argv[1], argv[2]);
    free(query(mirror.caller, "SET mirror.wall_ms = 0; SET mirror.started = 1; "
                              "SELECT listen_to(''), begin_call('{}')"));
    model_init(&mirror.model);

    while (count > 0 && compare_next(&mirror))
        count--;
    PQfinish(mirror.caller);
    PQfinish(mirror.rival);
    free(mirror.server_ids);
    return count == 0 ? 0 : 1;
}
