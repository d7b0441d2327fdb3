/* Gives a small file new contents, while its path stays what the user made it: links, a mount, the
 * owner and the mode all remain. On failure errno is set. */
#pragma once

#include <stdbool.h>

/* Whether rewrite_file() can be expected to work. It changes no contents. */
bool rewrite_check(const char *path);

/* The file is replaced atomically by FILE.tmp, beside the target of a symbolic link. One that
 * cannot be replaced and stay the same is overwritten by a single write, padded with spaces. */
bool rewrite_file(const char *path, const char *text);
