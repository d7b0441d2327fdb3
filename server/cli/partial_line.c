#include "cli/partial_line.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/check.h"
#include "log/log.h"
#include "stream/document.h"

#define BLOCK_BYTES 16384

/* The file's size if the next write extends it, else 0. */
static off_t size_if_appending(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    bool appends = (fcntl(fd, F_GETFL) & O_APPEND) || lseek(fd, 0, SEEK_CUR) == status.st_size;
    return appends ? status.st_size : 0;
}

static bool cut_at(int fd, off_t size)
{
    return ftruncate(fd, size) == 0 && lseek(fd, size, SEEK_SET) == size;
}

/* The offset after the last newline, 0 without one, or -1 if the file cannot be read. */
static off_t last_line_start(int reader, off_t end)
{
    char block[BLOCK_BYTES];
    while (end > 0) {
        off_t start = end > BLOCK_BYTES ? end - BLOCK_BYTES : 0;
        if (pread(reader, block, (size_t)(end - start), start) != end - start)
            return -1;
        const char *newline = memrchr(block, '\n', (size_t)(end - start));
        if (newline)
            return start + (newline - block) + 1;
        end = start;
    }
    return 0;
}

/* An editor may have saved a whole last line without its newline, and that must not be lost. */
static bool may_be_partial_tuple(int reader, off_t start, off_t end, enum stream_format format)
{
    if (end - start > STREAM_TUPLE_MAX_BYTES)
        return false;
    if (format == STREAM_FORMAT_TEXT)
        return true;
    size_t size = (size_t)(end - start);
    char *line = check_alloc(calloc(size + 1, 1));
    bool partial = pread(reader, line, size, start) == end - start &&
                   line[strspn(line, " \t\r")] == '{' && !document_is_object(line, size);
    free(line);
    return partial;
}

bool partial_line_repair(int fd, const char *name, enum stream_format format, struct error *error)
{
    off_t end = size_if_appending(fd);
    if (end == 0)
        return true;
    /* A shell opens the file for writing only. */
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int reader = open(path, O_RDONLY | O_CLOEXEC);
    off_t start = reader < 0 ? -1 : last_line_start(reader, end);
    if (start < 0)
        log_warn("cannot check that the output ends with a whole line", LOG_TEXT("output", name),
                 LOG_TEXT("reason", strerror(errno)));
    bool unfinished = start >= 0 && start < end;
    bool partial = unfinished && may_be_partial_tuple(reader, start, end, format);
    if (reader >= 0)
        close(reader);
    /* If the file has grown meanwhile, another process is still writing that line. */
    if (!unfinished || size_if_appending(fd) != end)
        return true;

    if (partial ? cut_at(fd, start) : write(fd, "\n", 1) == 1) {
        log_warn(partial ? "removed a partial line from the end of the output"
                         : "added the newline that the output's last line lacked",
                 LOG_TEXT("output", name), LOG_NUMBER("bytes", end - start));
        return true;
    }
    return error_set(error, ERROR_SYSTEM, "%s ends inside a line, which cannot be mended: %s", name,
                     strerror(errno));
}

void partial_line_undo(int fd, size_t size)
{
    /* If this fails, the next run repairs the file. */
    off_t end = size_if_appending(fd);
    if (size > 0 && end >= (off_t)size)
        (void)cut_at(fd, end - (off_t)size);
}
