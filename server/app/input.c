#include "app/input.h"

#include <stdlib.h>

#include "app/hosted_group.h"
#include "base/check.h"

struct input {
    struct producer *producer;
    struct receipt *receipt; /* NULL without a journal */
    bool has_ended;          /* it only waits for the receipt */
    struct error bad_line;   /* that ended it, if any */
};

struct input *input_open(const struct group *group, int64_t timeout_ms, stream_wake *wake,
                         void *user)
{
    struct input *input = check_alloc(calloc(1, sizeof *input));
    struct journal_writer *writer = hosted_writer(group);
    input->producer = producer_open(hosted_stream(group), wake, user);
    input->receipt = writer ? journal_writer_open_receipt(writer, timeout_ms, wake, user) : NULL;
    return input;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    producer_close(input->producer);
    if (input->receipt)
        receipt_close(input->receipt);
    free(input);
}

static bool takes_more(const struct input *input)
{
    return !input->has_ended && input->receipt->failure.kind == ERROR_NONE;
}

static enum producer_result await_receipt(struct input *input, struct error *error)
{
    if (input->receipt->failure.kind != ERROR_NONE) {
        *error = input->receipt->failure;
        return PRODUCER_FAILED;
    }
    input->has_ended = true;
    receipt_await_commit(input->receipt);
    if (!input->receipt->all_committed)
        return PRODUCER_FULL;
    *error = input->bad_line;
    return error->kind == ERROR_NONE ? PRODUCER_OK : PRODUCER_FAILED;
}

/* `before` is what the producer had accepted before the write that gave `result`. */
static void note_write(struct input *input, uint64_t before, enum producer_result result,
                       const struct error *error)
{
    receipt_note_write(input->receipt, producer_counts(input->producer).accepted - before,
                       result == PRODUCER_FULL);
    if (result == PRODUCER_FAILED)
        input->bad_line = *error;
}

enum producer_result input_write(struct input *input, const char *bytes, size_t size, size_t *taken,
                                 int64_t now_ms, struct error *error)
{
    if (!input->receipt)
        return producer_write(input->producer, bytes, size, taken, now_ms, error);
    *taken = 0;
    if (!takes_more(input))
        return await_receipt(input, error);
    uint64_t before = producer_counts(input->producer).accepted;
    enum producer_result result =
        producer_write(input->producer, bytes, size, taken, now_ms, error);
    note_write(input, before, result, error);
    return result == PRODUCER_FAILED ? await_receipt(input, error) : result;
}

enum producer_result input_finish(struct input *input, int64_t now_ms, struct error *error)
{
    if (!input->receipt)
        return producer_finish(input->producer, now_ms, error);
    if (!takes_more(input))
        return await_receipt(input, error);
    uint64_t before = producer_counts(input->producer).accepted;
    enum producer_result result = producer_finish(input->producer, now_ms, error);
    note_write(input, before, result, error);
    return result == PRODUCER_FULL ? result : await_receipt(input, error);
}

struct producer_counts input_counts(const struct input *input)
{
    struct producer_counts counts = producer_counts(input->producer);
    if (input->receipt) {
        counts.accepted = input->receipt->accepted;
        counts.duplicates += input->receipt->duplicates;
        counts.conflicts += input->receipt->conflicts;
    }
    return counts;
}
