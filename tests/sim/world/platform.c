/* server/feed/ is compiled into the simulator unchanged, and finds these in place of libuv,
 * the clock and the log. */
#include "log/log.h"
#include "world/world.h"

static struct host *running;

void platform_enter(struct host *host)
{
    running = host;
}

/* The build gives this another name here and in feed.c, so that it stands beside the real one. */
int64_t clock_now_ms(void)
{
    return host_local_ms(running);
}

int uv_timer_init(uv_loop_t *loop, uv_timer_t *handle)
{
    (void)loop;
    running->timer = handle;
    running->timer_ms = TIME_NEVER;
    return 0;
}

int uv_timer_start(uv_timer_t *handle, uv_timer_cb cb, uint64_t timeout, uint64_t repeat)
{
    (void)handle;
    (void)repeat;
    running->on_timer = cb;
    running->timer_ms = host_true_ms(running, clock_now_ms() + (int64_t)timeout);
    host_wake(running, running->timer_ms);
    return 0;
}

void uv_close(uv_handle_t *handle, uv_close_cb close_cb)
{
    running->timer_ms = TIME_NEVER;
    close_cb(handle);
}

int uv_queue_work(uv_loop_t *loop, uv_work_t *req, uv_work_cb work_cb,
                  uv_after_work_cb after_work_cb)
{
    (void)loop;
    work_cb(req);
    after_work_cb(req, 0);
    return 0;
}

int uv_random(uv_loop_t *loop, uv_random_t *req, void *buf, size_t buflen, unsigned flags,
              uv_random_cb cb)
{
    (void)loop;
    (void)req;
    (void)flags;
    (void)cb;
    for (unsigned char *byte = buf; buflen > 0; buflen--)
        *byte++ = (unsigned char)random_next(&running->world->random);
    return 0;
}

void log_write(enum log_level level, const char *message, const struct log_field *fields)
{
    (void)level;
    (void)fields;
    TRACE(running->world, running, "logs: %s", message);
    delivery_on_log(running, message);
}
