/* What the database says about the path's journals, for a node's metrics. All who ask while a
 * survey is under way share it, so a flood of scrapes has only one call waiting for the database.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "app/app.h"
#include "json/json.h"

/* Start it zeroed, with `done` and `user` set. */
struct survey_share {
    /* The survey has ended, perhaps early. It must not join or leave one. May be set to NULL. */
    void (*done)(void *user);
    void *user;

    struct journal_survey *survey; /* private, like `link` */
    LIST_ENTRY(survey_share) link;
};

/* Joins the survey that is under way, or begins one. If this node is no candidate of any group with
 * a journal, it returns false and there is nothing to wait for. */
bool journal_survey_join(struct app *app, struct survey_share *share);

/* The first of the results so far, which are linked by `next`; or NULL. Each has "group" and
 * "journal", as list_journals() in sql/ gives them, and lasts until journal_survey_leave(). */
const cJSON *journal_survey_first(const struct survey_share *share);

/* Call it before app_close(). It accepts a share that has joined nothing. */
void journal_survey_leave(struct survey_share *share);
