/* Runs an operation on a node's loop, between the node's own calls to the database. */
#pragma once

#include "app/app.h"
#include "app/operation.h"

struct task;

/* Exactly one of `result`, which it takes over, and `error` is set. The task is gone by then. */
typedef void task_done(void *user, cJSON *result, const struct error *error);

/* Takes over `operation`. `done` runs once, from a later callback of the loop. A handover is done
 * only when this node knows of the new leader too. */
struct task *task_start(struct app *app, struct operation operation, task_done *done, void *user);

/* `done` will not run. Call it for every unfinished task before app_close(). It accepts NULL. */
void task_cancel(struct task *task);
