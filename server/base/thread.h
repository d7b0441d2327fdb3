/* Helper threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with every signal blocked, so that it gets no SIGPIPE and takes no signal that
 * the program's own loop waits for. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *argument);
