/* Computes stream_behind_ms(), by which the other nodes extend their replay window. */
#pragma once

#include "stream/state.h"

/* Call when a producer finds no space, and when one that has `waited` for space writes again. */
void lag_note_backpressure(struct stream *stream, bool waited, int64_t now_ms);
