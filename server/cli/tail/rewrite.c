#include "cli/tail/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/check.h"

struct paths {
    char target[PATH_MAX];
    char draft[PATH_MAX + sizeof ".tmp"];
};

static bool close_after(int fd, bool good)
{
    int cause = errno;
    bool closed = close(fd) == 0;
    if (!good)
        errno = cause;
    return good && closed;
}

static bool resolve(const char *path, struct paths *paths)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode)) {
        errno = ENAMETOOLONG;
        if (snprintf(paths->target, PATH_MAX, "%s", path) >= PATH_MAX)
            return false;
    } else {
        /* realpath() needs the link's target to exist. */
        int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
        if (fd < 0 || close(fd) != 0 || !realpath(path, paths->target))
            return false;
    }
    snprintf(paths->draft, sizeof paths->draft, "%s.tmp", paths->target);
    return true;
}

static int open_draft(const struct paths *paths)
{
    (void)unlink(paths->draft);
    return open(paths->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool write_durably(int fd, const char *bytes, size_t size, off_t offset)
{
    errno = ENOSPC; /* A short write sets none. */
    return pwrite(fd, bytes, size, offset) == (ssize_t)size && fdatasync(fd) == 0;
}

/* `old` is NULL for a new file. */
static bool replace(const struct paths *paths, const struct stat *old, const char *text)
{
    int fd = open_draft(paths);
    if (fd < 0)
        return false;
    bool alike = !old || (fchown(fd, old->st_uid, old->st_gid) == 0 &&
                          fchmod(fd, old->st_mode & ALLPERMS) == 0);
    if (close_after(fd, alike && write_durably(fd, text, strlen(text), 0)) &&
        rename(paths->draft, paths->target) == 0)
        return true;
    int cause = errno;
    (void)unlink(paths->draft);
    errno = cause;
    return false;
}

/* The file grows first, by spaces, so that neither a full disk nor a crash cuts the text short. */
static bool overwrite(const char *path, size_t old_size, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    size_t size = strlen(text) > old_size ? strlen(text) : old_size;
    char *padded = memset(check_alloc(malloc(size)), ' ', size);
    bool good = size == old_size || write_durably(fd, padded, size - old_size, (off_t)old_size);
    memcpy(padded, text, strnlen(text, size));
    good = close_after(fd, good && write_durably(fd, padded, size, 0));
    free(padded);
    return good;
}

bool rewrite_check(const char *path)
{
    struct paths paths;
    if (!resolve(path, &paths))
        return false;
    int fd = open_draft(&paths);
    if (fd >= 0)
        return close(fd) == 0 && unlink(paths.draft) == 0;
    int cause = errno;
    bool writable = access(path, W_OK) == 0;
    errno = cause;
    return writable;
}

bool rewrite_file(const char *path, const char *text)
{
    struct paths paths;
    struct stat old;
    if (!resolve(path, &paths))
        return false;
    if (stat(paths.target, &old) != 0)
        return replace(&paths, NULL, text);
    /* Replacing would part hard links. It fails for a file that is a mount point or another user's,
     * in a folder that is not ours, and on a full disk. */
    return (old.st_nlink == 1 && replace(&paths, &old, text)) ||
           overwrite(paths.target, (size_t)old.st_size, text);
}
