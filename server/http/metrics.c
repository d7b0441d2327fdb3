#include "http/metrics.h"

#include <string.h>

#include "app/hosted_group.h"
#include "app/scheduler.h"
#include "base/clock.h"
#include "election/service.h"
#include "election/witnesses.h"
#include "http/server.h"
#include "runtime/runtime.h"

#define MS_PER_SECOND 1000.0

/* Only the fields of the scope that was read are set. */
struct metric_values {
    double ready, db_up, db_calls, db_call_failures, db_connects, beats, beat_seconds;
    double lease_seconds, memory, memory_limit;
    double ride_out_seconds, ride_left_seconds, riding, witnesses;
    double requests, refusals, connections, connection_limit, streams, stream_limit;
    double subscribers, subscribers_cut_off, leaders_unreachable, leader_call_failures;

    double is_leader, has_leader, is_candidate, in_jeopardy, leader_changes, services_running;
    double probe_passing, probe_failures, runs, run_failures, last_success;

    double accepted, accepted_bytes, duplicates, conflicts, skipped, dropped, delivered_bytes,
        cut_off;
    double lost, replay_gaps;
    double producers, consumers, behind_seconds, buffer, buffer_limit, buffer_tuples;
    double journal_written, journal_restored, journal_pending, journal_overtaken;

    double stored_tuples, stored_bytes, stored_limit_bytes, stored_seconds, stored_limit_seconds;
    double lag_tuples, lag_seconds, lag_ratio, overtaken;
};

#define AT(field) offsetof(struct metric_values, field)

const struct metric metrics[] = {
    {"ready", METRIC_NODE, AT(ready),
     "1 if the node has a live session and has joined its groups."},
    {"db_up", METRIC_NODE, AT(db_up), "1 if the node is connected to the database."},
    {"db_calls_total", METRIC_NODE, AT(db_calls), "Calls to the database."},
    {"db_call_failures_total", METRIC_NODE, AT(db_call_failures),
     "Calls to the database that failed."},
    {"db_connects_total", METRIC_NODE, AT(db_connects), "Connections made to the database."},
    {"beats_total", METRIC_NODE, AT(beats), "Renewals of the lease."},
    {"last_beat_duration_seconds", METRIC_NODE, AT(beat_seconds),
     "How long the last renewal took."},
    {"lease_seconds", METRIC_NODE, AT(lease_seconds), "The lease setting."},
    {"ride_out_seconds", METRIC_NODE, AT(ride_out_seconds), "The ride-out setting; 0 for off."},
    {"ride_out_left_seconds", METRIC_NODE, AT(ride_left_seconds),
     "For how much longer the node can lead without a renewal; 0 if it cannot ride."},
    {"riding", METRIC_NODE, AT(riding), "1 if the node's lease rests on its witnesses."},
    {"witnesses", METRIC_NODE, AT(witnesses), "Nodes that it needs to ride out an outage."},
    {"witness_info", METRIC_WITNESS, 0, "The names of those nodes."},
    {"memory_bytes", METRIC_NODE, AT(memory), "Memory that all groups' logs take."},
    {"memory_limit_bytes", METRIC_NODE, AT(memory_limit), "The memory setting."},
    {"http_requests_total", METRIC_NODE, AT(requests), "HTTP requests begun."},
    {"http_refusals_total", METRIC_NODE, AT(refusals),
     "Requests refused at the limit of connections, streams or unread replies."},
    {"http_connections", METRIC_NODE, AT(connections), "Open HTTP connections."},
    {"http_connections_limit", METRIC_NODE, AT(connection_limit), "Most HTTP connections."},
    {"http_streams", METRIC_NODE, AT(streams), "Open uploads and outputs."},
    {"http_streams_limit", METRIC_NODE, AT(stream_limit), "Most uploads and outputs."},
    {"subscribers", METRIC_NODE, AT(subscribers), "Open consumers of the route stream."},
    {"subscribers_cut_off_total", METRIC_NODE, AT(subscribers_cut_off),
     "Those that stalled in a long line while others waited for its memory."},
    {"leaders_unreachable", METRIC_NODE, AT(leaders_unreachable),
     "Groups whose leader this node cannot read from for its consumers."},
    {"leader_call_failures_total", METRIC_NODE, AT(leader_call_failures),
     "Attempts to read from a leader that failed."},
    {"is_leader", METRIC_GROUP, AT(is_leader), "1 if this node leads the group."},
    {"has_leader", METRIC_GROUP, AT(has_leader), "1 if this node knows of a leader."},
    {"is_candidate", METRIC_GROUP, AT(is_candidate), "1 if this node is a candidate."},
    {"in_jeopardy", METRIC_GROUP, AT(in_jeopardy),
     "1 if this node leads and its last renewal failed."},
    {"leader_changes_total", METRIC_GROUP, AT(leader_changes),
     "Leaderships that this node has seen begin."},
    {"services_running", METRIC_GROUP, AT(services_running),
     "Services that run or are closing on this node."},
    {"health_passing", METRIC_HEALTH, AT(probe_passing),
     "1 if this node leads and its health probe passes."},
    {"health_failures_total", METRIC_HEALTH, AT(probe_failures),
     "Tries of the health probe that failed."},
    {"lead_if_passing", METRIC_LEAD_IF, AT(probe_passing),
     "1 if the lead-if probe lets this node lead."},
    {"lead_if_failures_total", METRIC_LEAD_IF, AT(probe_failures),
     "Tries of the lead-if probe that failed."},
    {"scheduled_runs_total", METRIC_SCHEDULE, AT(runs),
     "Scheduled runs that have ended on this node."},
    {"scheduled_run_failures_total", METRIC_SCHEDULE, AT(run_failures),
     "Those that failed or were interrupted."},
    {"scheduled_success_timestamp_seconds", METRIC_SCHEDULE, AT(last_success),
     "The scheduled time of this node's last success, or 0."},
    {"tuples_accepted_total", METRIC_STREAM, AT(accepted), "Tuples taken in."},
    {"tuples_duplicate_total", METRIC_STREAM, AT(duplicates),
     "Tuples that were sent again, and ignored."},
    {"tuples_conflict_total", METRIC_STREAM, AT(conflicts),
     "Duplicates whose line differed from the one held."},
    {"tuples_skipped_total", METRIC_STREAM, AT(skipped), "Bad lines that were skipped."},
    {"tuples_dropped_total", METRIC_STREAM, AT(dropped),
     "Tuples dropped while a replay or a consumer was owed them."},
    {"tuples_lost_total", METRIC_STREAM, AT(lost),
     "Tuples that a consumer was owed when this node stepped down, and its successor may lack."},
    {"replay_gaps_total", METRIC_STREAM, AT(replay_gaps),
     "Leaderships that began with tuples perhaps missing before the replay."},
    {"accepted_bytes_total", METRIC_STREAM, AT(accepted_bytes), "Bytes of the tuples taken in."},
    {"delivered_bytes_total", METRIC_STREAM, AT(delivered_bytes),
     "Bytes of tuples sent, summed over consumers."},
    {"consumers_cut_off_total", METRIC_STREAM, AT(cut_off), "Consumers that were cut off."},
    {"producers", METRIC_STREAM, AT(producers), "Open inputs."},
    {"consumers", METRIC_STREAM, AT(consumers), "Open outputs."},
    {"output_lag_seconds", METRIC_STREAM, AT(behind_seconds),
     "Age of the oldest tuple that the output still owes."},
    {"buffer_bytes", METRIC_STREAM, AT(buffer), "Memory that the group's log takes."},
    {"buffer_limit_bytes", METRIC_STREAM, AT(buffer_limit), "The buffer setting."},
    {"buffer_tuples", METRIC_STREAM, AT(buffer_tuples), "Tuples held."},
    {"journal_written_tuples_total", METRIC_JOURNAL, AT(journal_written),
     "Tuples that this node added to the journal."},
    {"journal_restored_tuples_total", METRIC_JOURNAL, AT(journal_restored),
     "Tuples that this node added again after the database had lost them."},
    {"journal_pending_tuples", METRIC_JOURNAL, AT(journal_pending),
     "Tuples taken in and not yet committed."},
    {"journal_consumers_overtaken_total", METRIC_JOURNAL, AT(journal_overtaken),
     "Consumers on this node whose next tuple was pruned."},
    {"journal_tuples", METRIC_STORED, AT(stored_tuples), "Tuples that the journal holds."},
    {"journal_bytes", METRIC_STORED, AT(stored_bytes), "Bytes of those tuples."},
    {"journal_limit_bytes", METRIC_STORED, AT(stored_limit_bytes), "The journal-size setting."},
    {"journal_age_seconds", METRIC_STORED, AT(stored_seconds), "Age of the oldest tuple."},
    {"journal_limit_seconds", METRIC_STORED, AT(stored_limit_seconds), "The journal setting."},
    {"consumer_lag_tuples", METRIC_CONSUMER, AT(lag_tuples),
     "Tuples that a named consumer has yet to take."},
    {"consumer_lag_seconds", METRIC_CONSUMER, AT(lag_seconds), "Age of its next tuple."},
    {"consumer_lag_ratio", METRIC_CONSUMER, AT(lag_ratio),
     "How near its next tuple is to being pruned, by age or size, from 0 to 1."},
    {"consumer_overtaken", METRIC_CONSUMER, AT(overtaken), "1 if its next tuple has been pruned."},
    {0},
};

static void read_node(const struct http *http, struct metric_values *values)
{
    struct node_stats stats = node_stats(runtime_node(http->app->runtime));
    values->ready = elector_is_ready(http->app->elector, clock_now_ms());
    values->db_up = stats.db_up;
    values->db_calls = (double)stats.calls;
    values->db_call_failures = (double)stats.call_failures;
    values->db_connects = (double)stats.connects;
    values->beats = (double)stats.beats;
    values->beat_seconds = (double)stats.last_beat_ms / MS_PER_SECOND;
    values->lease_seconds = (double)elector_lease_ms(http->app->elector) / MS_PER_SECOND;
    struct ride_status ride = elector_ride_status(http->app->elector, clock_now_ms());
    values->ride_out_seconds = (double)http->settings->ride_out_ms / MS_PER_SECOND;
    values->ride_left_seconds = (double)ride.left_ms / MS_PER_SECOND;
    values->riding = ride.riding;
    values->witnesses = (double)ride.witness_count;
    values->memory = (double)app_memory_bytes(http->app);
    values->memory_limit = (double)http->settings->memory_bytes;
    values->requests = (double)http->request_count;
    values->refusals = (double)http->refusal_count;
    values->connections = (double)http->connection_count;
    values->connection_limit = (double)http->connection_limit;
    values->streams = (double)http->stream_count;
    values->stream_limit = (double)http->stream_limit;
    const struct subscribers *subscribers = &http->app->subscribers;
    values->subscribers = (double)subscribers->open;
    values->subscribers_cut_off = (double)subscribers->cut_off;
    values->leaders_unreachable = (double)subscribers->links.unreachable;
    values->leader_call_failures = (double)subscribers->links.failures;
}

static bool read_group(const struct group *group, struct metric_values *values)
{
    struct group_status status = group_status(group, clock_now_ms());
    values->is_leader = status.state == GROUP_LEADING;
    values->has_leader = status.leader_id != NULL;
    values->is_candidate = status.candidate;
    values->in_jeopardy = status.in_jeopardy;
    values->leader_changes = (double)status.leader_changes;
    for (const struct service *service = service_next(group, NULL); service;
         service = service_next(group, service))
        values->services_running += service_status(service).state != SERVICE_WAITING;
    return status.known;
}

static bool read_probe(const struct group *group, enum probe_kind kind,
                       struct metric_values *values)
{
    struct probe_stats stats;
    if (!prober_stats(group, kind, &stats))
        return false;
    values->probe_passing = stats.state == PROBE_PASSING;
    values->probe_failures = (double)stats.failures;
    return true;
}

static bool read_schedule(const struct app *app, const struct group *group,
                          struct metric_values *values)
{
    struct scheduler_stats stats;
    if (!scheduler_stats(app, group_name(group), &stats))
        return false;
    values->runs = (double)stats.runs;
    values->run_failures = (double)stats.failures;
    values->last_success = (double)stats.done_s;
    return true;
}

static bool read_stream(const struct stream *stream, struct metric_values *values)
{
    if (!stream)
        return false;
    struct stream_stats stats = stream_stats(stream);
    values->accepted = (double)stats.accepted;
    values->accepted_bytes = (double)stats.accepted_bytes;
    values->duplicates = (double)stats.duplicates;
    values->conflicts = (double)stats.conflicts;
    values->skipped = (double)stats.skipped;
    values->dropped = (double)stats.dropped;
    values->lost = (double)stats.lost;
    values->replay_gaps = (double)stats.replay_gaps;
    values->delivered_bytes = (double)stats.delivered_bytes;
    values->cut_off = (double)stats.consumers_cut_off;
    values->producers = (double)stats.producers;
    values->consumers = (double)stats.consumers;
    values->behind_seconds = (double)stream_behind_ms(stream, clock_now_ms()) / MS_PER_SECOND;
    values->buffer = (double)stats.memory_bytes;
    values->buffer_limit = (double)stream_options(stream)->buffer_bytes;
    values->buffer_tuples = (double)stats.held_tuples;
    return true;
}

/* It adds to what read_stream() has found. */
static bool read_journal(const struct journal_writer *writer, struct metric_values *values)
{
    if (!writer)
        return false;
    struct journal_writer_stats writing = journal_writer_stats(writer);
    struct journal_stats reading = journal_stats(journal_writer_journal(writer));
    values->duplicates += (double)writing.duplicates;
    values->conflicts += (double)writing.conflicts;
    values->delivered_bytes += (double)reading.delivered_bytes;
    values->consumers += (double)reading.consumers;
    values->journal_written = (double)writing.written;
    values->journal_restored = (double)writing.restored;
    values->journal_pending = (double)writing.uncommitted;
    values->journal_overtaken = (double)reading.overtaken;
    return true;
}

bool metric_read(const struct metric *metric, const struct http *http, const struct group *group,
                 double *value)
{
    struct metric_values values = {0};
    bool present = true;
    if (metric->scope == METRIC_NODE)
        read_node(http, &values);
    else if (metric->scope == METRIC_GROUP)
        present = read_group(group, &values);
    else if (metric->scope == METRIC_SCHEDULE)
        present = read_schedule(http->app, group, &values);
    else if (metric->scope == METRIC_HEALTH)
        present = read_probe(group, PROBE_HEALTH, &values);
    else if (metric->scope == METRIC_LEAD_IF)
        present = read_probe(group, PROBE_LEAD_IF, &values);
    else
        present = read_stream(hosted_stream(group), &values) &&
                  (read_journal(hosted_writer(group), &values) || metric->scope == METRIC_STREAM);
    memcpy(value, (const char *)&values + metric->offset, sizeof *value);
    return present;
}

double metric_read_stored(const struct metric *metric, const cJSON *description)
{
    struct metric_values values = {
        .stored_tuples = (double)json_integer(description, "tuples"),
        .stored_bytes = (double)json_integer(description, "bytes"),
        .stored_limit_bytes = (double)json_integer(description, "limit_bytes"),
        .stored_seconds = (double)json_integer(description, "age_ms") / MS_PER_SECOND,
        .stored_limit_seconds = (double)json_integer(description, "limit_ms") / MS_PER_SECOND,
        .lag_tuples = (double)json_integer(description, "lag_tuples"),
        .lag_seconds = (double)json_integer(description, "lag_ms") / MS_PER_SECOND,
        .lag_ratio = cJSON_GetNumberValue(json_member(description, "lag_ratio")),
        .overtaken = json_is_true(description, "overtaken"),
    };
    double value = 0;
    memcpy(&value, (const char *)&values + metric->offset, sizeof value);
    return value;
}
