/* Attempts to connect, without blocking. An attempt dials each host, beginning with the one that
 * worked last; it dials the next when one fails or is slow, and the first to succeed wins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "store/dial.h"
#include "store/link.h"
#include "store/store.h"
#include "store/target.h"

struct dialer;

/* The URI's connect_timeout replaces `timeout_ms`. A bad `config` is ERROR_INVALID. */
struct dialer *dialer_new(const struct store_config *config, int64_t timeout_ms, int stagger_ms,
                          struct error *error);
void dialer_free(struct dialer *dialer);

const struct target *dialer_target(const struct dialer *dialer);

/* Begins an attempt, beside those under way. When there are too many it gives one up, but never
 * the oldest, which may only be slow. */
void dialer_begin(struct dialer *dialer, enum dial_purpose purpose);
bool dialer_is_busy(const struct dialer *dialer);

/* Call dialer_poll() when the descriptor is readable or the time has come. */
int dialer_fd(const struct dialer *dialer);
int64_t dialer_wake_at_ms(const struct dialer *dialer);

/* Whether an attempt has ended. If so, the caller gets `*link` and the other attempts are given up,
 * or it gets NULL and an error: ERROR_REFUSED if any host refused. */
bool dialer_poll(struct dialer *dialer, int64_t now_ms, struct link **link, struct error *error);
