/* Opens connections without blocking its caller, not even for a name lookup.
 *
 * An attempt tries each host of the URI on a helper thread, beginning with the host that worked
 * last. It starts on the next host when one fails or is slow, and the first to succeed wins.
 * Several attempts may be under way at once. All functions here are for one thread, the owner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/pg_connection.h"
#include "store/target.h"

struct connector;

/* Runs on the helper thread after the login, and may block. The host fails if this does. The owner
 * cancels it at `*deadline_ms`, which it may move later. */
typedef bool connector_prepare(struct pg_connection *connection, const struct target *target,
                               _Atomic int64_t *deadline_ms, struct error *error);

/* Each host gets `timeout_ms`, or the URI's connect_timeout. A host or address counts as slow after
 * `stagger_ms`. A bad `config` is ERROR_INVALID. */
struct connector *connector_new(const struct store_config *config, int64_t timeout_ms,
                                int stagger_ms, struct error *error);

/* Cancels all attempts. It does not wait for a name lookup. */
void connector_free(struct connector *connector);

const struct target *connector_target(const struct connector *connector);

/* Begins an attempt; `prepare` may be NULL. When there are too many attempts it cancels one, but
 * never the oldest, which may only be slow. */
void connector_begin(struct connector *connector, connector_prepare *prepare);
bool connector_is_busy(const struct connector *connector);

/* Call connector_poll() when the descriptor is readable or the time has come. */
int connector_fd(const struct connector *connector);
int64_t connector_wake_at_ms(const struct connector *connector);

/* Whether an attempt has ended. If so, the caller gets `*connection` and the other attempts are
 * cancelled, or it gets NULL and an error, which names the cause at each host. It is
 * ERROR_REFUSED only if every host refused for certain, or the one that accepts writes did. */
bool connector_poll(struct connector *connector, int64_t now_ms, struct pg_connection **connection,
                    struct error *error);
