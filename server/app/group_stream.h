/* A hosted group's stream, with its journal if the options ask for one. */
#pragma once

#include "feed/feed.h"
#include "journal/output.h"
#include "journal/writer.h"
#include "settings/settings.h"

/* The group's group_data() must begin with this. All zero is none. */
struct group_stream {
    struct feed *feed;
    struct journal_writer *writer; /* NULL without a journal */
    struct journal_output *output; /* NULL too once the journal has refused this node */
};

/* Gives `stream` the settings, or replaces it if it is none or cannot go on with them. On failure
 * nothing has changed. If the journal turns out to have another format or key, the node leaves the
 * group's election. */
bool group_stream_set_up(struct group_stream *stream, struct feeds *feeds,
                         struct journals *journals, struct group *group,
                         const struct group_settings *settings, struct error *error);
void group_stream_close(const struct group_stream *stream);
