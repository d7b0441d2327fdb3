/* Gives free memory back to the system. By itself malloc returns only the top of its heap, so the
 * process would keep every page that a busy moment has touched. */
#pragma once

/* Does so every few seconds from now on, on a thread of its own. */
void free_memory_return_regularly(void);
