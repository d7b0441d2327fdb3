#include "log/writer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/thread.h"

/* Up to PIPE_BUF bytes reach a pipe in one piece, so a child's output cannot split our lines. */
struct chunk {
    STAILQ_ENTRY(chunk) link;
    size_t size;
    char bytes[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t added;
    pthread_cond_t written;
    STAILQ_HEAD(, chunk) chunks;
    struct chunk *open; /* the last chunk, while lines may still be added to it */
    size_t queued_bytes;
    pthread_t thread; /* runs until the process ends */
    bool started;
} writer = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .added = PTHREAD_COND_INITIALIZER,
    .written = PTHREAD_COND_INITIALIZER,
    .chunks = STAILQ_HEAD_INITIALIZER(writer.chunks),
};

static void write_all(const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t count = write(STDERR_FILENO, bytes, size);
        if (count >= 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno == EAGAIN) {
            /* Whoever shares the descriptor may have made it non-blocking. */
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

static _Noreturn void *write_chunks(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&writer.lock);
    for (;;) {
        while (STAILQ_EMPTY(&writer.chunks))
            pthread_cond_wait(&writer.added, &writer.lock);
        struct chunk *chunk = STAILQ_FIRST(&writer.chunks);
        STAILQ_REMOVE_HEAD(&writer.chunks, link);
        if (writer.open == chunk)
            writer.open = NULL;
        pthread_mutex_unlock(&writer.lock);
        write_all(chunk->bytes, chunk->size);
        pthread_mutex_lock(&writer.lock);
        writer.queued_bytes -= chunk->size;
        free(chunk);
        pthread_cond_broadcast(&writer.written);
    }
}

bool writer_add(const char *lines, size_t size)
{
    pthread_mutex_lock(&writer.lock);
    writer.started = writer.started || thread_start(&writer.thread, write_chunks, NULL);
    bool fits = writer.queued_bytes + size <= LIMIT_LOG_QUEUE_BYTES;
    if (fits) {
        if (writer.open == NULL || writer.open->size + size > PIPE_BUF) {
            size_t room = size > PIPE_BUF ? size : PIPE_BUF;
            writer.open = check_alloc(malloc(sizeof *writer.open + room));
            writer.open->size = 0;
            STAILQ_INSERT_TAIL(&writer.chunks, writer.open, link);
        }
        memcpy(writer.open->bytes + writer.open->size, lines, size);
        writer.open->size += size;
        writer.queued_bytes += size;
        pthread_cond_signal(&writer.added);
    }
    pthread_mutex_unlock(&writer.lock);
    return fits;
}

bool writer_flush(void)
{
    pthread_mutex_lock(&writer.lock);
    int waited = 0;
    while (writer.queued_bytes > 0 && waited == 0) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec++;
        waited = pthread_cond_clockwait(&writer.written, &writer.lock, CLOCK_MONOTONIC, &until);
    }
    bool empty = writer.queued_bytes == 0;
    pthread_mutex_unlock(&writer.lock);
    return empty;
}
