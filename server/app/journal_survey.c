#include "app/journal_survey.h"

#include <stdlib.h>

#include "app/task.h"
#include "base/check.h"
#include "journal/writer.h"

struct journal_survey {
    struct app *app;
    struct task *task; /* NULL once the survey has ended */
    cJSON *journals;
    LIST_HEAD(, survey_share) shares;
};

static void on_page(void *user, cJSON *page, const struct error *error)
{
    (void)error; /* the node reports an outage itself */
    struct journal_survey *survey = user;
    cJSON *journals = json_member(page, "journals");
    for (cJSON *item; (item = cJSON_DetachItemFromArray(journals, 0));)
        CHECK(cJSON_AddItemToArray(survey->journals, item));
    const char *next = json_text(page, "next", NULL);
    survey->task =
        next ? task_start(survey->app, operation_list_journals(next), on_page, survey) : NULL;
    cJSON_Delete(page);
    if (survey->task)
        return;
    survey->app->survey = NULL;
    struct survey_share *share = NULL;
    LIST_FOREACH (share, &survey->shares, link)
        if (share->done)
            share->done(share->user);
}

bool journal_survey_join(struct app *app, struct survey_share *share)
{
    if (!journal_writers_exist(app->journals))
        return false;
    if (!app->survey) {
        app->survey = check_alloc(calloc(1, sizeof *app->survey));
        app->survey->app = app;
        app->survey->journals = check_alloc(cJSON_CreateArray());
        app->survey->task = task_start(app, operation_list_journals(NULL), on_page, app->survey);
    }
    share->survey = app->survey;
    LIST_INSERT_HEAD(&app->survey->shares, share, link);
    return true;
}

const cJSON *journal_survey_first(const struct survey_share *share)
{
    return share->survey ? share->survey->journals->child : NULL;
}

void journal_survey_leave(struct survey_share *share)
{
    struct journal_survey *survey = share->survey;
    if (!survey)
        return;
    share->survey = NULL;
    LIST_REMOVE(share, link);
    if (!LIST_EMPTY(&survey->shares))
        return;
    if (survey->task) {
        task_cancel(survey->task);
        survey->app->survey = NULL;
    }
    cJSON_Delete(survey->journals);
    free(survey);
}
