/* Of all the copies that run, one at a time is active. Ctrl-C hands over to another.
 *
 *     cc singleton.c $(pkg-config --cflags --libs pgbaton) -o singleton
 *     PGBATON_DB=postgres://localhost/app ./singleton NAME */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <pgbaton/pgbaton.h>

static pgbaton_node *node;

static void start(pgbaton_service *service, int64_t epoch, void *user)
{
    (void)service;
    (void)user;
    printf("active in epoch %" PRId64 "\n", epoch);
}

static void stop(pgbaton_service *service, void *user)
{
    (void)user;
    printf("stopped\n");
    pgbaton_service_closed(service); /* or later, from any thread */
}

static void on_change(const pgbaton_ownership *ownership, void *user)
{
    (void)user;
    printf("leader: %s\n", ownership->has_owner ? ownership->owner_id : "none");
}

static void on_signal(int number)
{
    (void)number;
    pgbaton_shut_down(node); /* NOLINT: it is safe in a signal handler */
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    node = pgbaton_new();
    if (!node)
        return EXIT_FAILURE;
    (void)signal(SIGINT, on_signal);
    (void)signal(SIGTERM, on_signal);

    bool failed = pgbaton_set(node, "db", getenv("PGBATON_DB")) ||
                  pgbaton_set(node, "schema", getenv("PGBATON_SCHEMA")) ||
                  pgbaton_set(node, "id", argc > 1 ? argv[1] : NULL) || pgbaton_open(node) ||
                  pgbaton_service_add(node, "example", "printer", start, stop, NULL, NULL) ||
                  pgbaton_listener_add(node, "example", on_change, NULL, NULL) || pgbaton_run(node);
    if (failed)
        (void)fprintf(stderr, "%s\n", pgbaton_last_error(node));

    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGTERM, SIG_IGN);
    pgbaton_close(node);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
