/* Replies. A request gets one, from its handler or later; it resumes a paused request. All but
 * reply_with() also call async_end(), which frees its state. */
#pragma once

#include <stdbool.h>

#include <cjson/cJSON.h>
#include <microhttpd.h>

#include "base/error.h"
#include "http/request.h"

#define REPLY_JSON "application/json"

/* libmicrohttpd has renamed this one between the versions that we build with. */
#define STATUS_TOO_LARGE 413U

/* Takes over `response`. */
void reply_with(struct request *request, unsigned status, struct MHD_Response *response);

/* Replies at once, from a route's handler, with a response that stays the caller's. */
void reply_shared(struct request *request, unsigned status, struct MHD_Response *response);

/* Takes over `json`. A long one gives way to a 503 at LIMIT_LONG_REPLY_BYTES. */
void reply_json(struct request *request, unsigned status, cJSON *json);
void reply_no_content(struct request *request);

/* These send application/problem+json, also while the body is still coming, and return false. */
bool reply_problem(struct request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool reply_error(struct request *request, const struct error *error);
bool reply_body_too_large(struct request *request);

/* Takes over `members`, an object with more to say than `detail`. */
bool reply_problem_with(struct request *request, unsigned status, const char *detail,
                        cJSON *members);

unsigned reply_status_of(const struct error *error);

/* For those who build a response themselves. `json` is taken over. */
struct MHD_Response *response_from_json(cJSON *json, const char *content_type);
void response_set_type(struct MHD_Response *response, const char *content_type);
void response_add_header(struct MHD_Response *response, const char *name, const char *value);

/* A body whose length is not known yet. For HEAD it is empty, and `read` never runs. */
struct MHD_Response *response_from_reader(const struct request *request, size_t block_size,
                                          MHD_ContentReaderCallback read, void *user,
                                          MHD_ContentReaderFreeCallback release);
