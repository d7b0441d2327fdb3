/* What route.c sends requests to. docs/http-api.md says what each does. */
#pragma once

#include <stdbool.h>

#include "http/query.h"

/* leader.c */
void handle_leader(struct request *request);
void handle_is_leader(struct request *request);

/* candidate.c */
void handle_join(struct request *request);
void handle_leave(struct request *request);

/* upload.c */
void handle_upload(struct request *request);

/* consume.c */
void handle_tuples(struct request *request);
void handle_port_out(struct request *request);
void handle_port_when_leader(struct request *request);
void handle_port_when_not_leader(struct request *request);

/* stream.c */
void handle_stream(struct request *request);

/* confirmations.c */
void handle_confirmation(struct request *request);

/* control.c */
void handle_port_control(struct request *request);

/* groups.c */
void handle_groups(struct request *request);
void handle_group(struct request *request);
void handle_history(struct request *request);
query_done pass_on_group; /* replies with the group, and what this node knows of it */

/* handover.c */
void handle_handover(struct request *request);

/* placement.c */
void handle_pin(struct request *request);
void handle_unpin(struct request *request);
void handle_forget(struct request *request);
void handle_rebalance(struct request *request);

/* services.c */
void handle_service_call(struct request *request);
void handle_service_delete(struct request *request);

/* nodes.c */
void handle_health(struct request *request);
void handle_ready(struct request *request);
void handle_node(struct request *request);
void handle_nodes(struct request *request);
void handle_drain_preview(struct request *request);
void handle_drain(struct request *request);
void handle_undrain(struct request *request);

/* scrape.c */
void handle_metrics(struct request *request);

/* files.c */
void handle_openapi(struct request *request);
void handle_web_file(struct request *request);
bool web_file_exists(const char *path);
