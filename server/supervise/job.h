/* What the node does alike for the commands of services and of probes. Private to this module. */
#pragma once

#include "supervise/shared_state.h"

void job_copy_argv(struct job *job, char *const *argv);

/* `job` is the first member of its allocation. */
void job_destroy(struct job *job);

/* Clears what the last run left in an idle slot. */
void slot_prepare(struct slot *slot, int64_t epoch);

/* Once the slot has ended: writes how, and returns the status as a shell would give it. */
int job_describe_end(const struct job *job, char *detail, size_t size);
