/* `tail` for a group with a journal, which it reads from the database. */
#pragma once

#include "cli/tail/printer.h"
#include "follow/follower.h"
#include "settings/settings.h"

/* Prints until the printer is done. `journal` is the result of operation_find_journal(). A gap is
 * ERROR_CONFLICT. */
bool journal_tail_run(const struct settings *settings, const cJSON *journal,
                      const struct follow_options *options, struct printer *printer,
                      struct error *error);
