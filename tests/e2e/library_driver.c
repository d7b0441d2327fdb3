/* Drives libpgbaton from a loop of its own, for test_library.py. It reads commands from stdin, one
 * a line, and prints each callback and each result. The group is "g". */
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pgbaton/pgbaton.h>

/* The library has functions of these names inside it. */
int node_new(void);
int error_set(void);

int node_new(void)
{
    abort();
}

int error_set(void)
{
    abort();
}

static pgbaton_node *node;
static pgbaton_service *services[10]; /* named by their digit */
static pgbaton_listener *listener;

static void start(pgbaton_service *service, int64_t epoch, void *user)
{
    (void)service;
    printf("start %td %" PRId64 "\n", (pgbaton_service **)user - services, epoch);
}

static void stop(pgbaton_service *service, void *user)
{
    (void)service;
    printf("stop %td\n", (pgbaton_service **)user - services);
}

static void on_change(const pgbaton_ownership *change, void *user)
{
    (void)user;
    printf("change was=%d is=%d has=%d jeopardy=%d owner=%s\n", change->was_owner, change->is_owner,
           change->has_owner, change->in_jeopardy, change->has_owner ? change->owner_id : "-");
}

static void on_log(const char *message, void *user)
{
    (void)user;
    printf("log %s\n", message);
}

static void *close_service(void *service)
{
    pgbaton_service_closed(service);
    return NULL;
}

static int64_t perform(const char *verb, const char *operand)
{
    pgbaton_service **service = &services[(unsigned char)(operand[0] - '0') % 10];
    pthread_t thread;
    if (strcmp(verb, "add") == 0)
        return pgbaton_service_add(node, "g", operand, start, stop, service, service);
    if (strcmp(verb, "left") == 0)
        return pgbaton_service_time_left_ms(*service);
    if (strcmp(verb, "close") == 0)
        return pthread_create(&thread, NULL, close_service, *service) || pthread_join(thread, NULL);
    if (strcmp(verb, "join") == 0)
        return pgbaton_join(node, operand);
    if (strcmp(verb, "leave") == 0)
        return pgbaton_leave(node, operand);
    if (strcmp(verb, "priority") == 0)
        return pgbaton_set_priority(node, "g", (int32_t)strtol(operand, NULL, 10));
    if (strcmp(verb, "epoch") == 0)
        return pgbaton_epoch(node, "g");
    if (strcmp(verb, "set") == 0)
        return pgbaton_set(node, operand, "late");
    if (strcmp(verb, "listen") == 0)
        return pgbaton_listener_add(node, "g", on_change, NULL, &listener);
    if (strcmp(verb, "stall") == 0)
        return sleep(2) + pgbaton_service_time_left_ms(*service) + pgbaton_epoch(node, "g");

    if (strcmp(verb, "unlisten") == 0)
        pgbaton_listener_remove(listener);
    else if (strcmp(verb, "remove") == 0)
        pgbaton_service_remove(*service);
    else if (strcmp(verb, "fail") == 0)
        pgbaton_service_failed(*service, "out of paper");
    else
        pgbaton_shut_down(node);
    return 0;
}

static void read_command(void)
{
    char line[64];
    char verb[16] = "";
    char operand[16] = "";
    if (!fgets(line, sizeof line, stdin))
        exit(EXIT_FAILURE);
    (void)sscanf(line, "%15s %15s", verb, operand);
    int64_t result = perform(verb, operand);
    printf("= %" PRId64 " %s\n", result, result < 0 ? pgbaton_last_error(node) : "");
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdin, NULL, _IONBF, 0);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    node = pgbaton_new();
    if (!node || argc != 2)
        return EXIT_FAILURE;
    pgbaton_set_log(node, on_log, NULL);
    bool failed = pgbaton_set(node, "db", getenv("PGBATON_DB")) ||
                  pgbaton_set(node, "schema", getenv("PGBATON_SCHEMA")) ||
                  pgbaton_set(node, "id", argv[1]) || pgbaton_set_lease_ms(node, 2000) ||
                  pgbaton_open(node);

    pgbaton_result result = failed ? PGBATON_INVALID : PGBATON_OK;
    while (result == PGBATON_OK) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {pgbaton_fd(node), POLLIN, 0}};
        (void)poll(fds, 2, pgbaton_timeout_ms(node));
        if (fds[0].revents != 0)
            read_command();
        result = pgbaton_process(node);
    }
    printf("end %d %s\n", result, result < 0 ? pgbaton_last_error(node) : "");
    pgbaton_close(node);
    return EXIT_SUCCESS;
}
