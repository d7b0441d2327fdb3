#include "store/dialer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"

#define MAX_ATTEMPTS 6

struct attempt {
    enum dial_purpose purpose;
    size_t started;
    size_t failed;
    int64_t next_ms;     /* when to dial the next host */
    struct error error;  /* of all hosts so far */
    struct dial **dials; /* by host */
};

struct dialer {
    const struct target *target;
    struct dial_pool *pool;
    int64_t timeout_ms;
    int stagger_ms;
    size_t first_host;
    size_t count;
    struct attempt attempts[MAX_ATTEMPTS]; /* oldest first */
    struct dial *slots[];
};

struct dialer *dialer_new(const struct store_config *config, int64_t timeout_ms, int stagger_ms,
                          struct error *error)
{
    struct target *target = target_new(config, error);
    struct dial_pool *pool = target != NULL ? dial_pool_new(target, error) : NULL;
    if (pool == NULL)
        return NULL;
    struct dialer *dialer =
        calloc(1, sizeof *dialer + MAX_ATTEMPTS * target->host_count * sizeof(struct dial *));
    if (dialer == NULL) {
        dial_pool_release(pool);
        error_memory(error);
        return NULL;
    }
    dialer->target = target;
    dialer->pool = pool;
    dialer->timeout_ms = target->connect_timeout_ms > 0 ? target->connect_timeout_ms : timeout_ms;
    dialer->stagger_ms = stagger_ms;
    for (size_t i = 0; i < MAX_ATTEMPTS; i++)
        dialer->attempts[i].dials = &dialer->slots[i * target->host_count];
    return dialer;
}

static void give_up(struct dialer *dialer, size_t index)
{
    struct attempt *attempt = &dialer->attempts[index];
    struct dial **dials = attempt->dials;
    for (size_t host = 0; host < dialer->target->host_count; host++) {
        dial_free(dials[host]);
        dials[host] = NULL;
    }
    dialer->count--;
    memmove(attempt, attempt + 1, (dialer->count - index) * sizeof *attempt);
    dialer->attempts[dialer->count].dials = dials;
}

static void give_up_all(struct dialer *dialer)
{
    while (dialer->count > 0)
        give_up(dialer, dialer->count - 1);
}

void dialer_free(struct dialer *dialer)
{
    if (dialer != NULL) {
        give_up_all(dialer);
        dial_pool_release(dialer->pool);
        free(dialer);
    }
}

const struct target *dialer_target(const struct dialer *dialer)
{
    return dialer->target;
}

void dialer_begin(struct dialer *dialer, enum dial_purpose purpose)
{
    if (dialer->count == MAX_ATTEMPTS)
        give_up(dialer, 1);
    struct attempt *attempt = &dialer->attempts[dialer->count++];
    *attempt =
        (struct attempt){.purpose = purpose, .next_ms = TIME_LONG_AGO, .dials = attempt->dials};
}

bool dialer_is_busy(const struct dialer *dialer)
{
    return dialer->count > 0;
}

int dialer_fd(const struct dialer *dialer)
{
    return dial_pool_fd(dialer->pool);
}

int64_t dialer_wake_at_ms(const struct dialer *dialer)
{
    int64_t wake_ms = TIME_NEVER;
    for (size_t i = 0; i < dialer->count; i++) {
        const struct attempt *attempt = &dialer->attempts[i];
        if (attempt->started < dialer->target->host_count)
            wake_ms = time_min(wake_ms, attempt->next_ms);
        for (size_t host = 0; host < dialer->target->host_count; host++)
            if (attempt->dials[host] != NULL)
                wake_ms = time_min(wake_ms, dial_deadline_ms(attempt->dials[host]));
    }
    return wake_ms;
}

/* A refusal goes first, where a long list of hosts cannot cut it off. */
static void note_failure(struct attempt *attempt, const struct host *host, struct error *failure)
{
    const char *name = host->name[0] != '\0' ? host->name : host->address;
    error_prefix(failure, "%s port %s", name[0] != '\0' ? name : "the local socket", host->port);
    struct error *all = &attempt->error;
    if (attempt->failed++ == 0)
        *all = *failure;
    else if (failure->kind == ERROR_REFUSED)
        error_set(all, ERROR_REFUSED, "%s; %s", failure->text, all->text);
    else
        error_set(all, all->kind, "%s; %s", all->text, failure->text);
    attempt->next_ms = TIME_LONG_AGO;
}

static struct link *advance(struct dialer *dialer, struct attempt *attempt, int64_t now_ms)
{
    const struct target *target = dialer->target;
    struct error failure;
    for (size_t host = 0; host < target->host_count; host++) {
        struct link *link = NULL;
        if (attempt->dials[host] == NULL ||
            !dial_finish(attempt->dials[host], now_ms, &link, &failure))
            continue;
        dial_free(attempt->dials[host]);
        attempt->dials[host] = NULL;
        if (link != NULL) {
            dialer->first_host = host;
            return link;
        }
        note_failure(attempt, &target->hosts[host], &failure);
    }
    while (attempt->started < target->host_count && now_ms >= attempt->next_ms) {
        struct dial_plan plan = {
            .host = (dialer->first_host + attempt->started++) % target->host_count,
            .purpose = attempt->purpose,
            .stagger_ms = dialer->stagger_ms,
            .deadline_ms = now_ms + dialer->timeout_ms,
        };
        attempt->next_ms = now_ms + dialer->stagger_ms;
        attempt->dials[plan.host] = dial_start(dialer->pool, &plan, &failure);
        if (attempt->dials[plan.host] == NULL)
            note_failure(attempt, &target->hosts[plan.host], &failure);
    }
    return NULL;
}

bool dialer_poll(struct dialer *dialer, int64_t now_ms, struct link **link, struct error *error)
{
    eventfd_t ended = 0;
    (void)eventfd_read(dialer_fd(dialer), &ended);
    *link = NULL;
    for (size_t i = 0; i < dialer->count; i++) {
        struct attempt *attempt = &dialer->attempts[i];
        *link = advance(dialer, attempt, now_ms);
        if (*link != NULL) {
            give_up_all(dialer);
            /* No thread is left to wake anybody. */
            (void)eventfd_read(dialer_fd(dialer), &ended);
            return true;
        }
        if (attempt->failed == dialer->target->host_count) {
            bool refused = attempt->error.kind == ERROR_REFUSED;
            error_set(error, refused ? ERROR_REFUSED : ERROR_UNAVAILABLE,
                      "cannot %s the database at %s", refused ? "use" : "connect to",
                      attempt->error.text);
            give_up(dialer, i);
            return true;
        }
    }
    return false;
}
