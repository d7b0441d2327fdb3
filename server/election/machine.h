/* Takes one group through its transitions, and does what each asks for. */
#pragma once

#include "election/state.h"

void machine_step(struct group *group, int64_t now_ms);
