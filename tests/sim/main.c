/* pgbaton-sim SEEDS [FIRST] runs that many seeds; pgbaton-sim --trace SEED tells the story of one.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/check.h"
#include "world/world.h"

#define TRACE_LINES 40
#define PROGRESS_SEEDS 100000
/* So many seeds make every count in the tally rise. */
#define COVERING_SEEDS 1000

static const char *const count_names[COUNTS] = {
    [COUNT_STEPS] = "steps",
    [COUNT_CALLS] = "database calls",
    [COUNT_FAULTS] = "faults",
    [COUNT_LOST_GRANTS] = "grants lost with a server",
    [COUNT_LEADERSHIPS] = "leaderships",
    [COUNT_TAKEOVERS] = "takeovers held to 1.3 leases",
    [COUNT_BLIPS] = "blips that had to change no leader",
    [COUNT_RIDES] = "outages that had to be ridden out",
    [COUNT_CONFIRMATIONS] = "confirmations by witnesses",
    [COUNT_RIDING_LOSSES] = "servers that lost commits in runs with ride-out",
    [COUNT_LOSSES_LEFT_OUT] = "more that were left out, since they hid a change of witnesses",
    [COUNT_REBALANCED] = "groups moved by rebalancing",
    [COUNT_SETTLED] = "runs in which rebalancing had to settle",
    [COUNT_TAILED] = "tuples given to a resuming consumer",
    [COUNT_GAPS] = "gaps that it was told of",
    [COUNT_SUNK] = "tuples given to consumers without a cursor",
    [COUNT_EXCUSED] = "tuples skipped outside the promise's conditions",
    [COUNT_FOLLOWED] = "tuples given to a consumer that follows without a key",
    [COUNT_LOSSES_TOLD] = "losses that the operator was told of",
};

static char last_words[80];

static void on_abort(int signal_number)
{
    (void)signal_number;
    _exit(write(STDERR_FILENO, last_words, strlen(last_words)) < 0 ? 2 : 1);
}

/* Runs the seed again, to show how it ends. */
static void explain(struct world *world, uint64_t seed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *trace = check_alloc(open_memstream(&text, &size));
    CHECK(!world_run(world, seed, trace));
    fclose(trace);
    for (int lines = 0; size > 0 && (text[size - 1] != '\n' || lines++ < TRACE_LINES);)
        size--;
    printf("%s\nseed %" PRIu64 " breaks a promise. %s\nThe whole trace: ./dev sim --trace %" PRIu64
           "\n",
           text + size, seed, world->violation, seed);
    free(text);
}

static bool summarize(const struct tally *tally, uint64_t count)
{
    bool covered = true;
    for (size_t i = 0; i < COUNTS; i++) {
        printf("%12" PRIu64 " %s\n", tally->of[i], count_names[i]);
        covered &= tally->of[i] > 0 || count < COVERING_SEEDS;
    }
    printf("%12.3f leases for the slowest of those takeovers\n",
           (double)tally->slowest_takeover_permille / 1000);
    if (covered)
        printf("%" PRIu64 " seeds kept every promise and recovered\n", count);
    else
        puts("a count is 0, so these runs no longer test all that they should");
    return covered;
}

static bool run_seeds(struct world *world, uint64_t first, uint64_t count)
{
    for (uint64_t done = 0; done < count; done++) {
        uint64_t seed = first + done;
        if (done > 0 && done % PROGRESS_SEEDS == 0)
            printf("%" PRIu64 " seeds so far\n", done);
        snprintf(last_words, sizeof last_words, "Replay it: ./dev sim --trace %" PRIu64 "\n", seed);
        if (!world_run(world, seed, NULL)) {
            explain(world, seed);
            return false;
        }
    }
    return summarize(world->tally, count);
}

static bool read_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return errno == 0 && text[0] != '\0' && text[strspn(text, "0123456789")] == '\0';
}

int main(int argc, char **argv)
{
    static struct storage storage;
    static struct tally tally;
    static struct world world = {.tally = &tally, .storage = &storage};
    uint64_t first = 1;
    uint64_t count = 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 3 && strcmp(argv[1], "--trace") == 0 && read_number(argv[2], &first))
        return world_run(&world, first, stdout) ? 0 : 1;
    if (argc < 2 || argc > 3 || !read_number(argv[1], &count) || count == 0 ||
        (argc == 3 && !read_number(argv[2], &first))) {
        fputs("usage: ./dev sim [SEEDS [FIRST]] | --trace SEED | --safeguards [NAME...]\n", stderr);
        return 2;
    }
    signal(SIGABRT, on_abort);
    return run_seeds(&world, first, count) ? 0 : 1;
}
