/* The names of the signals that a user may have sent to a command. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/text.h"
#include "settings/setting.h"

/* The others report faults, belong to job control, or are how pgbaton's own processes talk. */
static const int allowed[] = {SIGTERM, SIGINT,  SIGQUIT,  SIGHUP, SIGUSR1,
                              SIGUSR2, SIGALRM, SIGWINCH, SIGPWR, SIGKILL};

bool signal_parse(const char *text, int64_t *number, struct error *error)
{
    char word[SETTING_TEXT_SIZE];
    (void)snprintf(word, sizeof word, "%s", text);
    const char *name = text_trim(word);
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    int64_t typed = 0;
    bool numeric = integer_parse(text, &typed, NULL);
    for (size_t i = 0; i < COUNT_OF(allowed); i++) {
        if (numeric ? typed == allowed[i] : strcasecmp(name, sigabbrev_np(allowed[i])) == 0) {
            *number = allowed[i];
            return true;
        }
    }
    return error_set(error, ERROR_INVALID,
                     "\"%.60s\" is not one of TERM, INT, QUIT, HUP, USR1, USR2, ALRM, WINCH, PWR "
                     "and KILL",
                     text);
}
