/* Carries the elector's requests to its witnesses (election/witnesses.h), as POST /confirmations,
 * and their verdicts back. */
#pragma once

#include "app/node_client.h"
#include "election/witnesses.h"
#include "runtime/runtime.h"

struct witness_calls;

struct witness_calls *witness_calls_new(struct runtime *runtime, struct node_client *client);

/* Cancels the calls that are left. NULL is fine. */
void witness_calls_free(struct witness_calls *calls);

/* The body of a witness's reply, for the caller to delete. */
cJSON *witness_reply(const struct ask *ask, enum verdict verdict);
