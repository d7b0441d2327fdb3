/* What child.c and warden.c need of each other. Private to this module. */
#pragma once

#include "base/error.h"
#include "runtime/runtime.h"
#include "supervise/board.h"
#include "supervise/warden.h"

/* Gives `job` a slot and a keeper. There is room, since every job is one of the node's services. */
void warden_take(struct warden *warden, struct job *job);

struct runtime *warden_runtime(const struct warden *warden);

/* Call it when the job has been asked for, or its deadline has come nearer. */
void warden_alert(struct warden *warden, const struct job *job);

/* In the node, each job is that of a child. Refreshing publishes the child's deadline, and finishes
 * it if its slot has ended. */
void child_refresh(struct job *job);
void child_free(struct job *job);
