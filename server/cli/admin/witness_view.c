#include "cli/admin/witness_view.h"

#include <stdio.h>
#include <string.h>

#include "cli/admin/print.h"

static void append_names(const cJSON *names, char text[static ERROR_TEXT_SIZE])
{
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, names) {
        size_t used = strlen(text);
        const char *separator = name->next ? ", " : " and ";
        (void)snprintf(text + used, ERROR_TEXT_SIZE - used, "%s%s",
                       name == names->child ? "" : separator,
                       cJSON_IsString(name) ? name->valuestring : "?");
    }
}

void witness_view_describe(const cJSON *node, char text[static ERROR_TEXT_SIZE])
{
    const cJSON *names = json_member(node, "witnesses");
    char duration[SETTING_VALUE_SIZE];
    duration_format(json_integer(node, "ride_out_ms"), duration);
    if (json_integer(node, "ride_out_ms") == 0)
        text[0] = '\0';
    else if (cJSON_GetArraySize(names) == 0)
        (void)snprintf(text, ERROR_TEXT_SIZE, "has no witness");
    else
        (void)snprintf(text, ERROR_TEXT_SIZE, "can ride out %s with ", duration);
    append_names(names, text);
}

void witness_view_print_riding(const cJSON *reply)
{
    const cJSON *ride = json_member(reply, "ride_out");
    char names[ERROR_TEXT_SIZE] = "";
    append_names(json_member(ride, "witnesses"), names);
    if (json_is_true(ride, "riding"))
        print_line("the node is riding out the outage with %s, for up to %.1fs more", names,
                   (double)json_integer(ride, "left_ms") / 1000);
}
