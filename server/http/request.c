#include "http/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "http/gzip.h"
#include "json/json.h"

void request_reset(struct request *request)
{
    if (request->response)
        MHD_destroy_response(request->response);
    cJSON_Delete(request->json);
    gzip_free(request->gzip);
    free(request->body);
    free(request->query.text);
    free(request->raw_query);
    *request = (struct request){.http = request->http, .connection = request->connection};
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection->mhd, MHD_HEADER_KIND, name);
}

bool request_text(const struct request *request, const char *name, const char **text,
                  struct error *error)
{
    const struct url_parameter *parameter = url_find(&request->query, name);
    if (!parameter)
        return true;
    if (strlen(parameter->value) != parameter->size)
        return error_set(error, ERROR_INVALID, "%s has a NUL character", name);
    *text = parameter->value;
    return text_check_label(name, parameter->value, LIMIT_NAME_BYTES, error);
}

bool request_value(const struct request *request, const struct setting *row, void *value,
                   struct error *error)
{
    const char *text = NULL;
    return request_text(request, row->name, &text, error) &&
           (!text || setting_parse(row, value, text, error) ||
            error_prefix(error, "%s", row->name));
}

/* cJSON would cut a string short at either spelling, and so accept another name than was sent. */
static bool has_nul(const char *body, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (body[i] == '\0' || (body[i] == '\\' && strncmp(&body[++i], "u0000", 5) == 0))
            return true;
    return false;
}

bool request_parse_body(struct request *request, struct error *error)
{
    const char *body = request->body;
    if (!body || strspn(body, " \t\r\n") == request->body_size)
        return true;
    if (has_nul(body, request->body_size))
        return error_set(error, ERROR_INVALID, "the body has a NUL character; send JSON in UTF-8");
    const char *end = body;
    request->json = cJSON_ParseWithOpts(body, &end, true);
    if (!request->json)
        return error_set(error, ERROR_INVALID, "the body is not JSON, near byte %td",
                         end - body + 1);
    if (!cJSON_IsObject(request->json))
        return error_set(error, ERROR_INVALID, "the body must be a JSON object");
    return true;
}

bool request_check_fields(const struct request *request, const char *const *known,
                          struct error *error)
{
    const cJSON *field = NULL;
    cJSON_ArrayForEach (field, request->json) {
        /* In this order, a body of thousands of fields fails within the first few. */
        if (!url_check_known("field", field->string, known, error))
            return false;
        if (cJSON_GetObjectItemCaseSensitive(request->json, field->string) != field)
            return error_set(error, ERROR_INVALID, "the field \"%s\" is given twice",
                             field->string);
    }
    return true;
}

bool request_name_field(const struct request *request, const char *field, const char **name,
                        struct error *error)
{
    const cJSON *value = json_member(request->json, field);
    if (!value)
        return true;
    if (!cJSON_IsString(value) || !*value->valuestring)
        return error_set(error, ERROR_INVALID, "%s must be a string that is not empty", field);
    *name = value->valuestring;
    return text_check_label(field, *name, LIMIT_NAME_BYTES, error);
}

bool request_epoch_field(const struct request *request, const char *field, int64_t *epoch,
                         struct error *error)
{
    const cJSON *value = json_member(request->json, field);
    if (!value)
        return true;
    int64_t number = json_integer(request->json, field);
    if (number < 1 || (double)number != value->valuedouble)
        return error_set(error, ERROR_INVALID,
                         "%s must be an epoch (a whole number above 0) or null", field);
    *epoch = number;
    return true;
}
