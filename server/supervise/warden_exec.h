/* Starts the warden by executing this program again, and hands it the node's `struct supervision`.
 * Private to this module. A mere fork of the node could inherit a lock that another thread holds.
 *
 * The warden's one argument is the number of a descriptor from which it reads all the rest. So the
 * database's password is not in its arguments, and its environment, which the commands inherit, is
 * exactly the node's. */
#pragma once

#include "supervise/shared_state.h"

#define WARDEN_NAME "baton-warden"

/* In the node. Returns 0 or an error number. The process starts with every signal blocked. */
int warden_exec_spawn(const struct supervision *supervision, pid_t *pid);

/* In the warden, given its argument. Exits on failure. What it allocates is never freed. */
void warden_exec_receive(struct supervision *supervision, const char *argument);
