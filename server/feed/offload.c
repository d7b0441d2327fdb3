#include "feed/offload.h"

#include <signal.h>
#include <stdlib.h>

#include "base/check.h"

struct offload {
    uv_work_t request;
    void (*work)(void *job);
    void (*done)(void *job);
};

static void on_work(uv_work_t *request)
{
    ((struct offload *)request)->work(request->data);
}

static void on_done(uv_work_t *request, int status)
{
    CHECK(status == 0);
    ((struct offload *)request)->done(request->data);
    free(request);
}

void offload_run(uv_loop_t *loop, void (*work)(void *job), void (*done)(void *job), void *job)
{
    struct offload *offload = check_alloc(malloc(sizeof *offload));
    *offload = (struct offload){.request.data = job, .work = work, .done = done};
    /* The first call starts the threads. Like all of ours, they must leave signals to the loop's.
     */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    CHECK(uv_queue_work(loop, &offload->request, on_work, on_done) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
