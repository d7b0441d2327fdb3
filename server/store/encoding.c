#include "store/encoding.h"

#include <ctype.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"

#define CHARACTER_BYTES 8

/* iconv's names, by prefix. UTF8 and SQL_ASCII hold everything. EUC_JIS_2004 is left to the server,
 * because it has pairs of characters that it lacks singly. */
static const struct {
    const char *postgres;
    const char *iconv;
} names[] = {
    {"LATIN", "LATIN"},      {"WIN", "CP"},        {"ISO_8859_", "ISO-8859-"}, {"KOI8", "KOI8"},
    {"EUC_JP", "EUC-JP-MS"}, {"EUC_CN", "EUC-CN"}, {"EUC_KR", "EUC-KR"},       {"EUC_TW", "EUC-TW"},
};

/* Converts one character, and returns the size of the result: 0 if there is none. */
static size_t convert(iconv_t converter, const char *in, size_t in_size,
                      char out[static CHARACTER_BYTES])
{
    size_t room = CHARACTER_BYTES;
    bool exact = iconv(converter, (char **)&in, &in_size, &out, &room) == 0 &&
                 iconv(converter, NULL, NULL, &out, &room) == 0;
    return exact ? CHARACTER_BYTES - room : 0;
}

static bool survives(iconv_t to, iconv_t from, const char *character, size_t size)
{
    char stored[CHARACTER_BYTES] = "";
    char read[CHARACTER_BYTES] = "";
    size_t stored_size = convert(to, character, size, stored);
    /* Past the second plane of EUC_TW, PostgreSQL stores characters that it then cannot send, and
     * every reply with such a row would fail. */
    if (stored_size == 0 || (stored_size == 4 && (unsigned char)stored[1] > 0xA2))
        return false;
    return convert(from, stored, stored_size, read) == size && memcmp(read, character, size) == 0;
}

/* Returns the size of the first character that the encoding lacks, and sets `*at` to its offset.
 * Returns 0 if there is none, or if iconv does not know the encoding. */
static size_t find_lacking(const char *encoding, const char *text, size_t *at)
{
    size_t row = 0;
    while (row < COUNT_OF(names) && strstr(encoding, names[row].postgres) != encoding)
        row++;
    for (*at = 0; row < COUNT_OF(names) && text[*at] != '\0' && isascii(text[*at]);)
        ++*at;
    if (row == COUNT_OF(names) || text[*at] == '\0')
        return 0;
    char charset[2 * ENCODING_NAME_SIZE];
    (void)snprintf(charset, sizeof charset, "%s%s", names[row].iconv,
                   encoding + strlen(names[row].postgres));
    iconv_t to = iconv_open(charset, "UTF-8");
    if ((intptr_t)to == -1)
        return 0;
    iconv_t from = iconv_open("UTF-8", charset);
    size_t end = (intptr_t)from != -1 ? strlen(text) : 0;
    size_t size = 0;
    for (; *at<end; *at += size> 0 ? size : 1) {
        size = text_character_size(text + *at, end - *at);
        if (size > 1 && !survives(to, from, text + *at, size))
            break;
    }
    iconv_close(to);
    if ((intptr_t)from != -1)
        iconv_close(from);
    return *at < end ? size : 0;
}

bool encoding_check(const char *encoding, const char *text, struct error *error)
{
    size_t at = 0;
    size_t size = find_lacking(encoding, text, &at);
    return size == 0 ||
           error_set(error, ERROR_INVALID, "the database's encoding, %s, cannot hold \"%.*s\"",
                     encoding, (int)size, text + at);
}

void encoding_fit(const char *encoding, char *text)
{
    for (size_t at = 0, size = 0; (size = find_lacking(encoding, text, &at)) > 0;) {
        text += at;
        *text = '?';
        memmove(text + 1, text + size, strlen(text + size) + 1);
    }
}
