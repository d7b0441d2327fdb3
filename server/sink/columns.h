/* Splits JSON lines into one array for each field, so that the server need not parse them. This
 * knows nothing of the table: each array has a form from which sql/functions/sink_columns.sql can
 * get exactly the values that jsonb would have had. */
#pragma once

#include <cjson/cJSON.h>

#include "base/limits.h"
#include "store/binary_array.h"

/* All zero is empty. */
struct columns {
    size_t tuples;
    size_t count;
    struct binary_array arrays[LIMIT_SINK_COLUMNS]; /* null where a field is null or absent */
    /* For each array, the field's `name`, the `form` of its values, and whether it is `partial`:
     * absent from some tuples. */
    cJSON *fields;
};

/* Splits the first LIMIT_SINK_COLUMN_TUPLES lines of `text`, each of which ends with a newline.
 * Returns false and leaves `columns` empty if that is not sure to be right or not worth it: for a
 * field that a tuple repeats, a name with an escape, too many fields or too few, or bad JSON. */
bool columns_split(struct columns *columns, const char *text);

void columns_clear(struct columns *columns);
