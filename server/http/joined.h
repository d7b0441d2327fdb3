/* The settings that PUT candidate gave to groups. Their HTTP services go by these too. */
#pragma once

#include "settings/settings.h"

struct group;
struct http;

void joined_remember(struct http *http, const struct group *group,
                     const struct group_settings *settings);
void joined_forget(struct http *http, const struct group *group);
void joined_forget_all(struct http *http);

/* Those that were remembered, else the node's own for the group. */
const struct group_settings *joined_settings(const struct http *http, const struct group *group);
