/* The table of settings, in its two halves. */
#pragma once

#include "settings/settings.h"

extern const struct setting node_setting_table[];  /* the rows of `struct settings` */
extern const struct setting group_setting_table[]; /* those of `struct group_settings` */
