/* The log lines for a node's events. */
#pragma once

#include "election/elector.h"

void event_log(const struct elector *elector, const struct event *event);
