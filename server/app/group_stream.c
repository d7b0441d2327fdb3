#include "app/group_stream.h"

#include "log/log.h"

static void on_journal_opened(void *user, const struct error *refusal)
{
    struct group *group = user;
    struct group_stream *stream = group_data(group);
    if (!refusal) {
        journal_output_allow(stream->output);
        return;
    }
    log_error("leaving the group, whose journal refuses this node",
              LOG_TEXT("group", group_name(group)), LOG_TEXT("reason", refusal->text));
    group_leave(group);
    journal_output_close(stream->output);
    stream->output = NULL;
}

void group_stream_close(const struct group_stream *stream)
{
    if (stream->writer)
        journal_writer_free(stream->writer);
    if (stream->output)
        journal_output_close(stream->output);
    if (stream->feed)
        feed_close(stream->feed);
}

static bool replace(struct group_stream *stream, struct feeds *feeds, struct journals *journals,
                    struct group *group, const struct stream_options *options, struct error *error)
{
    struct group_stream new = {.feed = feed_new(feeds, group, options, error)};
    if (!new.feed)
        return false;
    if (options->journal_ms > 0) {
        new.output = journal_output_new(journals, group, error);
        if (!new.output) {
            group_stream_close(&new);
            return false;
        }
        new.writer = journal_writer_new(journals, group_name(group), feed_stream(new.feed),
                                        on_journal_opened, group);
    }
    group_stream_close(stream);
    *stream = new;
    return true;
}

bool group_stream_set_up(struct group_stream *stream, struct feeds *feeds,
                         struct journals *journals, struct group *group,
                         const struct group_settings *settings, struct error *error)
{
    const struct stream_options *options = &settings->stream;
    bool usable = stream->feed && !(stream->writer && journal_writer_refusal(stream->writer));
    if (usable && !stream_configure(feed_stream(stream->feed), options, error))
        return false;
    bool goes_on = usable && (options->journal_ms > 0) == (stream->writer != NULL);
    if (!goes_on && !replace(stream, feeds, journals, group, options, error))
        return false;
    feed_set_stop_timeout(stream->feed, settings->stop_timeout_ms);
    if (stream->writer) {
        journal_writer_configure(stream->writer, settings->stop_timeout_ms);
        journal_output_configure(stream->output, settings->stop_timeout_ms);
    }
    return true;
}
