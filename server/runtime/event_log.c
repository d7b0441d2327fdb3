#include "runtime/event_log.h"

#include "log/log.h"

static void log_state(const struct event *event, struct log_field group, struct log_field reason)
{
    struct log_field epoch =
        event->epoch == 0 ? LOG_TEXT("epoch", NULL) : LOG_NUMBER("epoch", event->epoch);
    log_info("state changed", group, LOG_TEXT("from", group_state_name(event->from)),
             LOG_TEXT("to", group_state_name(event->to)), epoch, reason);
}

void event_log(const struct elector *elector, const struct event *event)
{
    struct log_field group =
        LOG_TEXT("group", event->group == NULL ? NULL : group_name(event->group));
    struct log_field reason = LOG_TEXT("reason", event->text);
    switch (event->kind) {
    case EVENT_STATE:
        log_state(event, group, reason);
        break;
    case EVENT_BLOCKED:
        log_warn("takeover waits for a fenced transaction", group,
                 LOG_TEXT("blocked_by", event->text));
        break;
    case EVENT_SESSION_OPENED:
        log_info("session opened", LOG_NUMBER("session", elector_session(elector)));
        break;
    case EVENT_SESSION_LOST:
        log_warn("session lost", reason);
        break;
    case EVENT_NEW_SERVER:
        log_warn("database restarted or failed over");
        break;
    case EVENT_REJECTED:
        log_error("database rejected a request", group, reason);
        break;
    case EVENT_SETTINGS_DIFFER:
        log_warn("joined with other settings than the group last had", group,
                 LOG_TEXT("was", event->text));
        break;
    case EVENT_DB_UP:
        log_info("database connected");
        break;
    case EVENT_DB_DOWN:
        log_warn("database unavailable, retrying", reason);
        break;
    case EVENT_DB_LOCKED:
        log_warn("a lock holds up the election", LOG_TEXT("blocked_by", event->text));
        break;
    case EVENT_DB_WARNING:
        log_warn("schema installed with a warning", reason);
        break;
    case EVENT_RENEWED:
        log_debug("lease renewed");
        break;
    case EVENT_STATUS:
    case EVENT_FATAL: /* main() reports it */
        break;
    }
}
