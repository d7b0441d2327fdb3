/* libmicrohttpd's callbacks for a request, in the order in which they run. */
#pragma once

#include <stddef.h>

#include <microhttpd.h>

/* MHD_OPTION_NOTIFY_CONNECTION: a connection has been accepted, or is about to be closed. */
void dispatch_connection(void *server, struct MHD_Connection *mhd, void **context,
                         enum MHD_ConnectionNotificationCode code);

/* MHD_OPTION_URI_LOG_CALLBACK: the first line has arrived. Returns the request. */
void *dispatch_begin(void *server, const char *uri, struct MHD_Connection *mhd);

/* MHD_OPTION_UNESCAPE_CALLBACK: changes nothing; see url.h. */
size_t dispatch_keep_escapes(void *server, struct MHD_Connection *mhd, const char *text);

/* Runs after the headers, for each part of the body, at its end, and again after each pause. */
enum MHD_Result dispatch_step(void *server, struct MHD_Connection *mhd, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **context);

/* MHD_OPTION_NOTIFY_COMPLETED. */
void dispatch_end(void *server, struct MHD_Connection *mhd, void **context,
                  enum MHD_RequestTerminationCode code);
