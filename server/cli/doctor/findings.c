#include <stdarg.h>
#include <stdio.h>

#include "base/check.h"
#include "base/text.h"
#include "cli/doctor/doctor.h"

static const char *const level_names[] = {"ok", "warning", "failure"};

void findings_add(struct findings *findings, const char *check, enum finding_level level,
                  const char *advice, const char *format, ...)
{
    CHECK((advice == NULL) == (level == FINDING_OK));
    char detail[2 * ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    text_make_printable(detail);
    findings->counts[level]++;

    if (findings->list == NULL) {
        printf("%-8s %-12s %s\n", level_names[level], check, detail);
        if (advice != NULL)
            printf("%-8s %-12s -> %s\n", "", "", advice);
        (void)fflush(stdout);
        return;
    }
    cJSON *finding = json_object();
    json_add_text(finding, "check", check);
    json_add_text(finding, "level", level_names[level]);
    json_add_text(finding, "detail", detail);
    json_add_text(finding, "advice", advice);
    cJSON_AddItemToArray(findings->list, finding);
}
