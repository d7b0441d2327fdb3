/* Runs work that would keep the loop waiting on one of libuv's threads. */
#pragma once

#include <uv.h>

/* `done` runs on the loop afterwards, which stays alive until then. */
void offload_run(uv_loop_t *loop, void (*work)(void *job), void (*done)(void *job), void *job);
