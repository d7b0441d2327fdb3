/* `run --partitions`: which work a partition stands for depends on how many there are. So a node
 * leads none until the database has admitted it, which it does when no node with another count is.
 */
#pragma once

#include <stddef.h>

#include "app/app.h"
#include "election/group.h"

struct partitions;

/* Call it before the loop runs. `name` must outlive the result. */
struct partitions *partitions_new(struct app *app, const char *name, size_t count);

/* Call it for each of the `count` groups, which must stay referenced. */
void partitions_add(struct partitions *partitions, struct group *group);

/* Call it before app_close(). NULL is fine. */
void partitions_free(struct partitions *partitions);
