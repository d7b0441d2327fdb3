#include "http/gzip.h"

#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/check.h"

#define BLOCK_BYTES 16384U
#define GZIP_ONLY (16 + MAX_WBITS)

struct gzip {
    z_stream zlib;
    struct gzip *outer; /* the layer whose output is this one's input, or NULL */
    bool inside_member;
    bool block_was_full; /* so zlib may hold more */
    size_t start;
    size_t end;
    char block[BLOCK_BYTES];
};

struct gzip *gzip_new(size_t layers)
{
    struct gzip *gzip = check_alloc(calloc(1, sizeof *gzip));
    CHECK(inflateInit2(&gzip->zlib, GZIP_ONLY) == Z_OK);
    gzip->outer = layers > 1 ? gzip_new(layers - 1) : NULL;
    return gzip;
}

void gzip_free(struct gzip *gzip)
{
    if (!gzip)
        return;
    gzip_free(gzip->outer);
    inflateEnd(&gzip->zlib);
    free(gzip);
}

static bool inflate_block(struct gzip *gzip, const char *bytes, size_t size, size_t *taken,
                          struct error *error)
{
    z_stream *zlib = &gzip->zlib;
    zlib->next_in = (const Bytef *)bytes;
    zlib->avail_in = (uInt)size;
    zlib->next_out = (Bytef *)gzip->block;
    zlib->avail_out = BLOCK_BYTES;
    int status = inflate(zlib, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR)
        return error_memory(error);
    /* Z_BUF_ERROR only says that there was nothing to do. */
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return error_set(error, ERROR_INVALID,
                         "the body is not gzip, as its Content-Encoding says: %s",
                         zlib->msg ? zlib->msg : zError(status));
    *taken += size - zlib->avail_in;
    gzip->start = 0;
    gzip->end = BLOCK_BYTES - zlib->avail_out;
    gzip->inside_member = status != Z_STREAM_END && zlib->total_in > 0;
    gzip->block_was_full = gzip->inside_member && zlib->avail_out == 0;
    /* Another member may follow, as after `cat a.gz b.gz`. */
    if (status == Z_STREAM_END)
        CHECK(inflateReset(zlib) == Z_OK);
    return true;
}

bool gzip_step(struct gzip *gzip, const char *bytes, size_t size, size_t *taken,
               struct error *error)
{
    CHECK(gzip->start == gzip->end);
    struct gzip *outer = gzip->outer;
    if (!outer)
        return inflate_block(gzip, bytes, size, taken, error);
    if (outer->start == outer->end && !gzip_step(outer, bytes, size, taken, error))
        return false;
    return inflate_block(gzip, outer->block + outer->start, outer->end - outer->start,
                         &outer->start, error);
}

const char *gzip_output(const struct gzip *gzip, size_t *size)
{
    *size = gzip->end - gzip->start;
    return gzip->block + gzip->start;
}

void gzip_drop_output(struct gzip *gzip, size_t size)
{
    gzip->start += size;
}

bool gzip_is_drained(const struct gzip *gzip)
{
    return !gzip ||
           (gzip->start == gzip->end && !gzip->block_was_full && gzip_is_drained(gzip->outer));
}

bool gzip_check_end(const struct gzip *gzip, struct error *error)
{
    for (; gzip; gzip = gzip->outer)
        if (gzip->inside_member)
            return error_set(error, ERROR_INVALID, "the body ends in the middle of its gzip data");
    return true;
}
