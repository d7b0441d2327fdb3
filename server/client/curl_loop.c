#include "client/curl_loop.h"

#include <stdlib.h>

#include "base/check.h"

/* By default the number follows the calls under way, so a quiet node would lose the connections to
 * its witnesses, which may be too busy for new ones when it needs them. */
#define KEPT_CONNECTIONS 64L

struct watch {
    uv_poll_t poll; /* first, so that a pointer to it is one to the watch */
    struct curl_loop *loop;
    curl_socket_t socket;
    int events;
};

static void act(struct curl_loop *loop, curl_socket_t socket, int events)
{
    int running = 0;
    (void)curl_multi_socket_action(loop->multi, socket, events, &running);
    loop->after_action(loop);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = (struct watch *)poll;
    /* After an error libuv stops watching. libcurl finds the cause when it uses the socket. */
    if (status < 0) {
        events = watch->events;
        CHECK(uv_poll_start(poll, events, on_ready) == 0);
    }
    act(watch->loop, watch->socket,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
            (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void free_watch(uv_handle_t *poll)
{
    free(poll);
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *user, void *assigned)
{
    (void)easy;
    struct curl_loop *loop = user;
    struct watch *watch = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_watch);
        return 0;
    }
    if (!watch) {
        watch = check_alloc(malloc(sizeof *watch));
        *watch = (struct watch){.loop = loop, .socket = socket};
        CHECK(uv_poll_init_socket(loop->timer.loop, &watch->poll, socket) == 0);
        CHECK(curl_multi_assign(loop->multi, socket, watch) == CURLM_OK);
    }
    watch->events =
        (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    CHECK(uv_poll_start(&watch->poll, watch->events, on_ready) == 0);
    return 0;
}

static void on_timer(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi, long timeout_ms, void *user)
{
    (void)multi;
    struct curl_loop *loop = user;
    if (timeout_ms < 0)
        return uv_timer_stop(&loop->timer);
    /* libcurl does not ask again for a timer that fired early, and libuv's clock is rounded. */
    uv_update_time(loop->timer.loop);
    return uv_timer_start(&loop->timer, on_timer, timeout_ms ? (uint64_t)timeout_ms + 1 : 0, 0);
}

void curl_loop_open(struct curl_loop *loop, uv_loop_t *uv_loop)
{
    CHECK(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    loop->multi = check_alloc(curl_multi_init());
    CHECK(uv_timer_init(uv_loop, &loop->timer) == 0);
    loop->timer.data = loop;
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
}
