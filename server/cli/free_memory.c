#include "cli/free_memory.h"

#include <malloc.h>
#include <unistd.h>

#include "base/thread.h"
#include "log/log.h"

#define RETURN_EVERY_SECONDS 5

static void *return_for_ever(void *unused)
{
    for (;;) {
        sleep(RETURN_EVERY_SECONDS);
        malloc_trim(0);
    }
    return unused;
}

void free_memory_return_regularly(void)
{
    /* Other threads would get heaps of their own, whose tops malloc_trim() leaves alone. */
    (void)mallopt(M_ARENA_MAX, 1);
    pthread_t thread;
    if (thread_start(&thread, return_for_ever, NULL))
        pthread_detach(thread);
    else
        log_warn("cannot start a thread, so free memory is not given back");
}
