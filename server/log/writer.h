/* The queue between the log and stderr, and the thread that empties it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Queues whole lines. False if the queue has no room for them. */
bool writer_add(const char *lines, size_t size);

/* Waits until the queue is empty (true), or stderr has taken nothing for a second. */
bool writer_flush(void);
