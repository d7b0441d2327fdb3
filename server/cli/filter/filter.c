#include "cli/filter/filter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/consumer.h"
#include "app/hosted_group.h"
#include "app/input.h"
#include "base/check.h"
#include "base/clock.h"
#include "cli/filter/outlet.h"
#include "cli/pipe.h"
#include "http/leader_status.h"
#include "log/log.h"

#define READ_BYTES 65536
#define READS_PER_TURN 8   /* then the loop gets a turn, so that no beat is late */
#define WRITES_PER_TURN 64 /* for each port and read */
/* A longer line is written in pieces, so that it is not copied or searched in one turn. */
#define WRITE_BYTES ((size_t)2 << 20)
#define RECHECK_MS 100 /* for changes without an event, such as a tuple leaving the window */
#define FIRST_WAIT_LEASES 2

struct port {
    struct outlet outlet;
    struct consumer *consumer; /* NULL if the port is not used, or has failed */
};

struct filter {
    struct app *app;
    struct runtime *runtime;
    struct group *group;
    struct listener listener;
    uv_timer_t timer;
    uv_idle_t idle;
    int closing_handles;
    bool busy; /* a port has more to write right away */
    int64_t delay_input_until_ms;

    struct descriptor source;
    struct input *input; /* NULL once the input has ended or failed */
    bool wants_input;
    bool at_end;
    struct error bad_input; /* ERROR_NONE if it was good */
    size_t read_size;
    size_t read_done;

    struct port out;
    struct port when_not_leader;
    struct outlet control;
    bool has_control;
    bool status_owed;

    char bytes[READ_BYTES];
};

static void work(void *user);

static void on_idle(uv_idle_t *idle)
{
    work(idle->data);
}

static void on_timer(uv_timer_t *timer)
{
    work(timer->data);
}

static void wake(void *user)
{
    struct filter *filter = user;
    uv_idle_start(&filter->idle, on_idle);
}

static void end_input(struct filter *filter, const struct error *error)
{
    if (error) {
        /* Now as well as on exit, which may be long in coming. */
        log_error("input ends here", LOG_TEXT("reason", error->text));
        error_set(&filter->bad_input, ERROR_REFUSED, "%s", error->text);
    }
    input_close(filter->input);
    filter->input = NULL;
}

/* A standby drops its oldest tuples to make room. So that a fast input does not overrun a node
 * that is about to be elected, none is read until the node knows who leads. */
static bool delays_input(struct filter *filter, int64_t now_ms)
{
    if (now_ms >= filter->delay_input_until_ms)
        return false;
    struct group_status status = group_status(filter->group, now_ms);
    if (status.leader_id && status.state != GROUP_ACQUIRING)
        filter->delay_input_until_ms = TIME_LONG_AGO;
    return now_ms < filter->delay_input_until_ms;
}

static bool read_input(struct filter *filter)
{
    ssize_t size = read(filter->source.fd, filter->bytes, sizeof filter->bytes);
    if (size < 0 && errno != EAGAIN && errno != EINTR) {
        struct error error;
        error_set(&error, ERROR_SYSTEM, "cannot read standard input: %s", strerror(errno));
        end_input(filter, &error);
    }
    filter->at_end = size == 0;
    filter->read_size = size > 0 ? (size_t)size : 0;
    filter->read_done = 0;
    return size >= 0;
}

/* Returns whether there may be more input right away. */
static bool take_input(struct filter *filter)
{
    filter->wants_input = false;
    if (!filter->input || runtime_is_shutting_down(filter->runtime) ||
        delays_input(filter, clock_now_ms()))
        return false;
    if (filter->read_done == filter->read_size && !filter->at_end && !read_input(filter)) {
        filter->wants_input = filter->input != NULL;
        return false;
    }
    struct error error;
    size_t taken = 0;
    enum producer_result result =
        filter->at_end
            ? input_finish(filter->input, clock_now_ms(), &error)
            : input_write(filter->input, filter->bytes + filter->read_done,
                          filter->read_size - filter->read_done, &taken, clock_now_ms(), &error);
    filter->read_done += taken;
    if (result == PRODUCER_FAILED || (result == PRODUCER_OK && filter->at_end))
        end_input(filter, result == PRODUCER_FAILED ? &error : NULL);
    filter->wants_input = filter->input && result == PRODUCER_OK;
    return filter->wants_input;
}

static bool write_port(struct filter *filter, struct port *port, struct error *error)
{
    for (int writes = 0; writes < WRITES_PER_TURN; writes++) {
        if (!outlet_flush(&port->outlet, error))
            return false;
        if (consumer_is_cut_off(port->consumer)) {
            consumer_explain(port->consumer, error);
            return error_prefix(error, "gave up on %s", port->outlet.name);
        }
        struct cursor_run run;
        int64_t now_ms = clock_now_ms();
        if (port->outlet.blocked ||
            consumer_peek(port->consumer, WRITE_BYTES, now_ms, &run) != CURSOR_DATA)
            return true;
        size_t taken = 0;
        if (!outlet_write(&port->outlet, run.bytes, run.size, &taken, error))
            return false;
        consumer_advance(port->consumer, taken, now_ms);
        if (port->outlet.blocked)
            return true;
        if (taken >= WRITE_BYTES / 2)
            break;
    }
    filter->busy = true;
    return true;
}

static void close_port(struct port *port)
{
    consumer_close(port->consumer, clock_now_ms());
    port->consumer = NULL;
    outlet_close(&port->outlet);
    port->outlet = (struct outlet){0};
}

static void serve_port(struct filter *filter, struct port *port)
{
    struct error error;
    if (port->consumer && !write_port(filter, port, &error)) {
        runtime_fail(filter->runtime, &error);
        close_port(port);
    }
}

/* A reader that falls behind gets the status as it is when there is room, never a stale one. */
static bool write_control(struct filter *filter, struct error *error)
{
    if (!outlet_flush(&filter->control, error))
        return false;
    if (filter->control.blocked || !filter->status_owed)
        return true;
    struct group_status status = group_status(filter->group, clock_now_ms());
    char *line = status_to_line(runtime_elector(filter->runtime), &status);
    size_t taken = 0;
    bool written = outlet_write(&filter->control, line, strlen(line), &taken, error);
    free(line);
    filter->status_owed = taken == 0;
    return written && (taken == 0 || outlet_flush(&filter->control, error));
}

static void serve_control(struct filter *filter)
{
    struct error error;
    if (filter->has_control && !write_control(filter, &error)) {
        runtime_fail(filter->runtime, &error);
        outlet_close(&filter->control);
        filter->has_control = false;
    }
}

static bool owes_nothing(const struct filter *filter)
{
    const struct stream *stream = hosted_stream(filter->group);
    if (!stream)
        return true;
    if (filter->out.outlet.rest || (filter->when_not_leader.consumer &&
                                    !consumer_is_caught_up(filter->when_not_leader.consumer)))
        return false;
    if (group_leads(filter->group, clock_now_ms()))
        return consumer_is_caught_up(filter->out.consumer);
    return group_status(filter->group, clock_now_ms()).state != GROUP_CLOSING &&
           !stream_has_replay(stream);
}

static void finish_if_done(struct filter *filter)
{
    if (hosted_refusal(filter->group))
        runtime_fail(filter->runtime, hosted_refusal(filter->group));
    if (filter->input || runtime_is_shutting_down(filter->runtime) || !owes_nothing(filter))
        return;
    if (filter->bad_input.kind != ERROR_NONE)
        runtime_fail(filter->runtime, &filter->bad_input);
    else
        runtime_shut_down(filter->runtime);
}

static void work(void *user)
{
    struct filter *filter = user;
    uv_idle_stop(&filter->idle);
    bool more_input = true;
    for (int reads = 0; more_input && reads < READS_PER_TURN; reads++) {
        filter->busy = false;
        more_input = take_input(filter);
        serve_port(filter, &filter->out);
        serve_port(filter, &filter->when_not_leader);
    }
    serve_control(filter);
    finish_if_done(filter);

    descriptor_watch(&filter->source, filter->wants_input);
    outlet_watch(&filter->out.outlet);
    outlet_watch(&filter->when_not_leader.outlet);
    outlet_watch(&filter->control);
    if (more_input || filter->busy)
        wake(filter);
    if (filter->out.outlet.must_retry || filter->when_not_leader.outlet.must_retry)
        uv_timer_start(&filter->timer, on_timer, PIPE_RETRY_MS, 0);
    else if (!filter->wants_input)
        uv_timer_start(&filter->timer, on_timer, RECHECK_MS, 0);
}

static void on_event(void *user, const struct event *event)
{
    struct filter *filter = user;
    if (event->kind != EVENT_STATUS || event->group != filter->group)
        return;
    /* Leaders may take turns at one file, and the last may have been killed inside a line. */
    filter->out.outlet.wrote_last = false;
    filter->status_owed = true;
    serve_control(filter);
    wake(filter);
}

static struct cursor_queue queue_of_out(void *user)
{
    const struct filter *filter = user;
    int fd = filter->out.outlet.descriptor.fd;
    return (struct cursor_queue){pipe_unread_bytes(fd), pipe_has_lost_reader(fd)};
}

static bool open_port(struct filter *filter, struct port *port, enum cursor_port which,
                      struct filter_file file, struct error *error)
{
    if (file.fd < 0)
        return true;
    struct cursor_request request = {.port = which, .wake = wake, .user = filter};
    if (which == CURSOR_OUT)
        request.queue = queue_of_out;
    port->consumer = consumer_open(filter->app, filter->group, &request, clock_now_ms(), error);
    if (!port->consumer || !outlet_open(&port->outlet, runtime_loop(filter->runtime), file.fd,
                                        file.name, work, filter, error))
        return false;
    port->outlet.format = stream_options(hosted_stream(filter->group))->format;
    return true;
}

struct filter *filter_new(struct app *app, struct group *group, struct filter_file when_not_leader,
                          struct filter_file control, struct error *error)
{
    struct filter *filter = check_alloc(calloc(1, sizeof *filter));
    struct runtime *runtime = app->runtime;
    uv_loop_t *loop = runtime_loop(runtime);
    filter->app = app;
    filter->runtime = runtime;
    filter->group = group;
    filter->delay_input_until_ms =
        clock_now_ms() + FIRST_WAIT_LEASES * runtime_settings(runtime)->lease_ms;
    filter->input = input_open(group, TIME_NEVER, wake, filter);
    filter->has_control = control.fd >= 0;
    filter->status_owed = true;
    filter->listener = (struct listener){.on_event = on_event, .user = filter};
    elector_listen(runtime_elector(runtime), &filter->listener);
    uv_timer_init(loop, &filter->timer);
    uv_idle_init(loop, &filter->idle);
    filter->timer.data = filter->idle.data = filter;

    struct filter_file out = {STDOUT_FILENO, "standard output"};
    bool opened =
        (descriptor_open(&filter->source, loop, STDIN_FILENO, UV_READABLE, work, filter, error) ||
         error_prefix(error, "cannot use standard input")) &&
        open_port(filter, &filter->out, CURSOR_OUT, out, error) &&
        open_port(filter, &filter->when_not_leader, CURSOR_WHEN_NOT_LEADER, when_not_leader,
                  error) &&
        (!filter->has_control ||
         outlet_open(&filter->control, loop, control.fd, control.name, work, filter, error));
    if (!opened) {
        filter_free(filter);
        return NULL;
    }
    wake(filter);
    return filter;
}

static void on_closed(uv_handle_t *handle)
{
    struct filter *filter = handle->data;
    if (--filter->closing_handles == 0)
        free(filter);
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    elector_unlisten(runtime_elector(filter->runtime), &filter->listener);
    input_close(filter->input);
    outlet_close(&filter->control);
    close_port(&filter->when_not_leader);
    close_port(&filter->out);
    descriptor_close(&filter->source);
    filter->closing_handles = 2;
    uv_close((uv_handle_t *)&filter->timer, on_closed);
    uv_close((uv_handle_t *)&filter->idle, on_closed);
}
