#include "follow/reply.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/node_api.h"

void follow_reply_reset(struct follow_reply *reply)
{
    *reply = (struct follow_reply){.position = -1};
}

static bool read_text(const char *line, size_t size, const char *name, char *text, size_t room)
{
    const char *value = node_api_header(line, &size, name);
    if (value)
        snprintf(text, room, "%.*s", (int)size, value);
    return value != NULL;
}

static void percent_decode(const char *from, char *to, size_t room)
{
    for (; *from && room > 1; room--) {
        if (from[0] == '%' && isxdigit((unsigned char)from[1]) &&
            isxdigit((unsigned char)from[2])) {
            *to++ = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 3;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

bool follow_reply_add_header(struct follow_reply *reply, const char *line, size_t size)
{
    struct stream_options *options = &reply->options;
    char text[3 * STREAM_KEY_PATH_SIZE];
    (void)read_text(line, size, "Content-Type", reply->content_type, sizeof reply->content_type);
    if (read_text(line, size, "Pgbaton-Epoch", text, sizeof text))
        reply->epoch = strtoll(text, NULL, 10);
    if (read_text(line, size, "Pgbaton-Position", text, sizeof text))
        reply->position = strtoll(text, NULL, 10);
    if (read_text(line, size, "Pgbaton-Max-Tuple", text, sizeof text))
        options->max_tuple_bytes = strtoll(text, NULL, 10);
    if (read_text(line, size, "Pgbaton-Key", text, sizeof text))
        percent_decode(text, options->key, sizeof options->key);
    if (read_text(line, size, "Pgbaton-Key-Order", text, sizeof text))
        options->key_order = strcmp(text, "unique") == 0 ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING;
    if (read_text(line, size, "Pgbaton-Format", text, sizeof text)) {
        options->format = strcmp(text, "text") == 0 ? STREAM_FORMAT_TEXT : STREAM_FORMAT_JSON;
        reply->has_options = true;
    }
    return size > 0 && (line[0] == '\r' || line[0] == '\n');
}

bool follow_reply_add_body(struct follow_reply *reply, const char *bytes, size_t size)
{
    if (size >= sizeof reply->body - reply->body_size)
        return false;
    memcpy(reply->body + reply->body_size, bytes, size);
    reply->body_size += size;
    return true;
}

bool follow_reply_has_type(const struct follow_reply *reply, const char *type)
{
    return strcspn(reply->content_type, "; \t") == strlen(type) &&
           strncasecmp(reply->content_type, type, strlen(type)) == 0;
}
