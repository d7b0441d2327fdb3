#include "protocol.h"

#include <err.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST_HEADER " HTTP/1.1\r\nHost: localhost\r\n"
#define NATS_HELLO "CONNECT {\"verbose\":false,\"pedantic\":false}\r\n"
#define JETSTREAM_HELLO "CONNECT {\"verbose\":false,\"pedantic\":false,\"headers\":true}\r\n"
#define JETSTREAM_HEADERS "NATS/1.0\r\nNats-Msg-Id: " KEY_PLACEHOLDER "\r\n\r\n"
#define JETSTREAM_SIZES "38 166" /* of the headers, and of those and a tuple */

static int dial(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        err(EXIT_FAILURE, "cannot connect to port %u", port);
    return fd;
}

static void say(int fd, const char *text)
{
    if (write(fd, text, strlen(text)) != (ssize_t)strlen(text))
        err(EXIT_FAILURE, "cannot send");
}

/* Reads a greeting. No tuple can follow it yet, since the producer starts last. */
static void expect(int fd, const char *start, const char *end)
{
    char text[4096] = "";
    for (size_t size = 0; !strstr(text, end);) {
        ssize_t count = read(fd, text + size, sizeof text - 1 - size);
        if (count <= 0)
            errx(EXIT_FAILURE, "the greeting broke off: %s", text);
        size += (size_t)count;
    }
    if (strncmp(text, start, strlen(start)) != 0)
        errx(EXIT_FAILURE, "refused: %s", text);
}

static void skip(struct span *span, size_t size)
{
    span->bytes += size;
    span->size -= size;
}

/* Takes input for as long as it is what comes next. False if some is left. */
static bool take_frames(struct consumer *consumer, const struct frames *frames, struct span *input)
{
    while (input->size > 0) {
        struct span expected = frames_at(frames, consumer->checked_bytes, input->size);
        size_t same = memcmp(input->bytes, expected.bytes, expected.size) == 0 ? expected.size : 0;
        while (same < expected.size && input->bytes[same] == expected.bytes[same])
            same++;
        consumer->checked_bytes += same;
        skip(input, same);
        if (same < expected.size)
            return false;
    }
    return true;
}

/* Returns the line once it is whole. */
static const char *take_line(struct consumer *consumer, struct span *input)
{
    while (input->size > 0) {
        char byte = *input->bytes;
        skip(input, 1);
        if (consumer->line_size < sizeof consumer->line - 1)
            consumer->line[consumer->line_size++] = byte;
        if (byte == '\n') {
            consumer->line[consumer->line_size] = '\0';
            consumer->line_size = 0;
            return consumer->line;
        }
    }
    return NULL;
}

static _Noreturn void fail_at_tuple(const struct consumer *consumer, const struct frames *expected)
{
    errx(EXIT_FAILURE, "tuple %" PRIu64 " is missing or altered",
         consumer->checked_bytes / expected->frame_bytes + 1);
}

static int pipe_producer(const struct endpoint *endpoint)
{
    (void)endpoint;
    return STDOUT_FILENO;
}

static int pipe_consumer(const struct endpoint *endpoint)
{
    (void)endpoint;
    return STDIN_FILENO;
}

static void check_lines(struct consumer *consumer, const struct frames *expected, struct span input)
{
    if (!take_frames(consumer, expected, &input))
        fail_at_tuple(consumer, expected);
}

static int http_producer(const struct endpoint *endpoint)
{
    int fd = dial(endpoint->port);
    say(fd, "POST /groups/bench/tuples" HOST_HEADER "Transfer-Encoding: chunked\r\n\r\n");
    return fd;
}

static int http_consumer(const struct endpoint *endpoint)
{
    char request[256];
    (void)snprintf(request, sizeof request, "GET /groups/bench/%s" HOST_HEADER "\r\n",
                   endpoint->output);
    int fd = dial(endpoint->output_port);
    say(fd, request);
    expect(fd, "HTTP/1.1 200", "\r\n\r\n");
    return fd;
}

static void check_chunk(struct consumer *consumer, const struct frames *expected,
                        struct span *input)
{
    size_t size = input->size < consumer->chunk_left ? input->size : consumer->chunk_left;
    check_lines(consumer, expected, (struct span){input->bytes, size});
    consumer->chunk_left -= size;
    skip(input, size);
}

static void check_chunks(struct consumer *consumer, const struct frames *expected,
                         struct span input)
{
    while (input.size > 0) {
        if (consumer->chunk_left == 0) {
            const char *line = take_line(consumer, &input);
            consumer->chunk_left = line ? strtoul(line, NULL, 16) : 0;
            if (line && line[0] != '\r' && consumer->chunk_left == 0)
                errx(EXIT_FAILURE, "the output ended early");
            continue;
        }
        check_chunk(consumer, expected, &input);
    }
}

static int nats_open(const struct endpoint *endpoint, const char *hello)
{
    int fd = dial(endpoint->port);
    say(fd, hello);
    expect(fd, "INFO", "PONG\r\n");
    return fd;
}

static int nats_producer(const struct endpoint *endpoint)
{
    return nats_open(endpoint, NATS_HELLO "PING\r\n");
}

static int nats_consumer(const struct endpoint *endpoint)
{
    return nats_open(endpoint, NATS_HELLO "SUB t 1\r\nPING\r\n");
}

/* The server allows two unanswered pings, minutes apart, which outlasts any run. */
static void check_messages(struct consumer *consumer, const struct frames *expected,
                           struct span input)
{
    while (input.size > 0) {
        if (consumer->line_size == 0 && take_frames(consumer, expected, &input))
            return;
        if (consumer->checked_bytes % expected->frame_bytes != 0)
            fail_at_tuple(consumer, expected);
        const char *line = take_line(consumer, &input);
        if (line && strcmp(line, "PING\r\n") != 0)
            errx(EXIT_FAILURE, "the server said: %s", line);
    }
}

static int jetstream_producer(const struct endpoint *endpoint)
{
    return nats_open(endpoint, JETSTREAM_HELLO "PING\r\n");
}

static int jetstream_consumer(const struct endpoint *endpoint)
{
    return nats_open(endpoint, JETSTREAM_HELLO "SUB out 1\r\nPING\r\n");
}

/* The line before a stored message has its number and time, so it is no part of the frame. */
static void check_stored_messages(struct consumer *consumer, const struct frames *expected,
                                  struct span input)
{
    while (input.size > 0) {
        if (consumer->chunk_left == 0) {
            const char *line = take_line(consumer, &input);
            if (!line || strcmp(line, "PING\r\n") == 0)
                continue;
            if (strncmp(line, "HMSG t 1 $JS.ACK.", strlen("HMSG t 1 $JS.ACK.")) != 0)
                errx(EXIT_FAILURE, "the server said: %s", line);
            consumer->chunk_left = expected->frame_bytes;
        }
        check_chunk(consumer, expected, &input);
    }
}

const struct protocol *protocol_find(const char *name)
{
    static const struct protocol protocols[] = {
        {"pipe", "", "", "\n", false, pipe_producer, pipe_consumer, check_lines},
        {"http", "", "", "\n", true, http_producer, http_consumer, check_chunks},
        {"nats", "PUB t " TUPLE_BYTES_TEXT "\r\n", "MSG t 1 " TUPLE_BYTES_TEXT "\r\n", "\r\n",
         false, nats_producer, nats_consumer, check_messages},
        {"jetstream", "HPUB t " JETSTREAM_SIZES "\r\n" JETSTREAM_HEADERS, JETSTREAM_HEADERS, "\r\n",
         false, jetstream_producer, jetstream_consumer, check_stored_messages},
    };
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++)
        if (strcmp(protocols[i].name, name) == 0)
            return &protocols[i];
    return NULL;
}
