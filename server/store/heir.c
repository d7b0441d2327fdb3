#include "store/heir.h"

#include <arpa/inet.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"
#include "store/pg_connection.h"
#include "store/sql.h"

struct one_descriptor {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

bool heir_open(struct heir *heir)
{
    int ends[2] = {-1, -1};
    bool opened = socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0;
    *heir = (struct heir){.sender = ends[0], .receiver = ends[1]};
    return opened;
}

void heir_close(const struct heir *heir)
{
    (void)close(heir->sender);
    (void)close(heir->receiver);
}

void heir_offer(const struct heir *heir, const struct pg_connection *connection)
{
    if (PQsslInUse(connection->pq) || PQgssEncInUse(connection->pq))
        return;
    int socket = PQsocket(connection->pq);
    struct one_descriptor control = {0};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof socket), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &socket, sizeof socket);
    (void)sendmsg(heir->sender, &message, MSG_NOSIGNAL);
}

/* Returns the socket that was offered, or -1. */
static int take(int receiver)
{
    struct one_descriptor control = {0};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    int socket = -1;
    if (recvmsg(receiver, &message, MSG_CMSG_CLOEXEC) >= 0 && CMSG_FIRSTHDR(&message) != NULL)
        memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof socket);
    return socket;
}

void heir_withdraw(const struct heir *heir)
{
    int socket = take(heir->receiver);
    if (socket >= 0)
        (void)close(socket);
}

/* The protocol's Query message, as libpq cannot adopt a socket. */
static bool send_query(int socket, char *sql)
{
    size_t size = strlen(sql) + 1;
    uint32_t length = htonl((uint32_t)(sizeof length + size));
    struct iovec parts[] = {{"Q", 1}, {&length, sizeof length}, {sql, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int heir_call(int receiver, const struct store_config *config, const char *function, cJSON *request,
              int64_t timeout_ms)
{
    char *text = cJSON_AddStringToObject(request, "path", config->path) != NULL
                     ? cJSON_PrintUnformatted(request)
                     : NULL;
    char *sql = text != NULL ? sql_call(config->schema, function, text, NULL, timeout_ms) : NULL;
    int socket = take(receiver);
    if (socket >= 0 && (sql == NULL || !send_query(socket, sql))) {
        (void)close(socket);
        socket = -1;
    }
    free(sql);
    cJSON_free(text);
    cJSON_Delete(request);
    return socket;
}
