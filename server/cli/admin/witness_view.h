/* Who witnesses whom, for `status`, `nodes` and `doctor`. */
#pragma once

#include "base/error.h"
#include "json/json.h"

/* "can ride out 5m with b and c", from the fields ride_out_ms and witnesses; empty for off. */
void witness_view_describe(const cJSON *node, char text[static ERROR_TEXT_SIZE]);

/* Prints a line if the field `ride_out` of a node's reply says that it is riding. */
void witness_view_print_riding(const cJSON *reply);
