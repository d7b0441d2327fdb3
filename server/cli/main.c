/* Finds the command, loads its settings, runs it, and picks the exit status. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <uv.h>

#include "app/warden_entry.h"
#include "base/check.h"
#include "cli/arguments.h"
#include "cli/free_memory.h"
#include "cli/help.h"
#include "log/log.h"
#include "settings/suggest.h"

enum {
    STATUS_DONE,
    STATUS_FAILED,
    STATUS_USAGE
};

/* Otherwise a socket could take the number of a closed stdout or stderr, and get our output. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
}

static int report(const struct error *error, enum log_format format)
{
    if (error->text[0] != '\0' && format == LOG_FORMAT_JSON)
        log_error("failed", LOG_TEXT("reason", error->text));
    else if (error->text[0] != '\0')
        log_plain("pgbaton", error->text);
    return error->kind == ERROR_INVALID ? STATUS_USAGE : STATUS_FAILED;
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct command *const *at = commands; *at != NULL; at++) {
        if (strcmp((*at)->name, name) == 0)
            return *at;
        if (!(*at)->hidden)
            suggestion_offer(&suggestion, (*at)->name);
    }
    if (name[0] == '-' || word_may_be_secret(name)) {
        error_set(error, ERROR_INVALID, "the command comes before its flags; see pgbaton --help");
        return NULL;
    }
    error_set(error, ERROR_INVALID, "unknown command \"%.60s\"%s", name,
              suggestion.best == NULL ? "; see pgbaton --help" : "");
    suggestion_append(&suggestion, "", error);
    return NULL;
}

static int invoke(const struct command *command, const struct arguments *arguments)
{
    struct error error = {0};
    struct settings *settings =
        settings_load(command->topics, arguments->flags, arguments->flag_count, &error);
    if (settings == NULL)
        return report(&error, LOG_FORMAT_TEXT);
    if ((command->topics & SETTINGS_LOG) == 0) {
        settings->log_format = LOG_FORMAT_TEXT;
        settings->log_level = LOG_LEVEL_INFO;
    }
    log_configure(settings->log_format, settings->log_level);
    /* A closed pipe, or a file at its size limit, then fails the write, which is reported. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    free_memory_return_regularly();
    struct invocation invocation = {
        .settings = settings,
        .options = arguments->options,
        .operands = arguments->operands,
        .program = arguments->program,
    };
    int status =
        command->run(&invocation, &error) ? STATUS_DONE : report(&error, settings->log_format);
    settings_free(settings);
    return invocation.exit_status != 0 ? invocation.exit_status : status;
}

static bool is_either(const char *word, const char *a, const char *b)
{
    return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

static int dispatch(char **words, char **title)
{
    struct error error = {0};
    if (words[0] == NULL) {
        help_print_overview();
        return STATUS_USAGE;
    }
    if (is_either(words[0], "--version", "version")) {
        printf("pgbaton %s\n", PGBATON_BUILD_VERSION);
        return STATUS_DONE;
    }
    bool help = is_either(words[0], "--help", "-h") || strcmp(words[0], "help") == 0;
    if (help && words[1] == NULL) {
        help_print_overview();
        return STATUS_DONE;
    }
    const struct command *command = find_command(words[help ? 1 : 0], &error);
    if (command == NULL)
        return report(&error, LOG_FORMAT_TEXT);
    if (help) {
        help_print_command(command);
        return STATUS_DONE;
    }
    struct arguments arguments;
    int status = STATUS_DONE;
    if (!arguments_parse(&arguments, command, words + 1, &error)) {
        status = report(&error, LOG_FORMAT_TEXT);
    } else if (arguments.wants_help) {
        help_print_command(command);
    } else {
        arguments_hide_secrets(&arguments, words, title);
        status = invoke(command, &arguments);
    }
    arguments_free(&arguments, command);
    return status;
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    char **words = uv_setup_args(argc, argv); /* a copy, so that the title can change */
    CHECK(words != argv);
    warden_entry(argc, words);
    int status = dispatch(words + 1, argv + 1);

    /* A reader that has left, such as head, is no failure. */
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status == STATUS_DONE) {
        struct error error;
        error_set(&error, ERROR_SYSTEM, "cannot write the output: %s", strerror(errno));
        status = report(&error, LOG_FORMAT_TEXT);
    }
    log_flush();
    return status;
}
