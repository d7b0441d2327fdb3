#include "base/check.h"

#include <stdio.h>
#include <stdlib.h>

void check_failed(const char *condition, const char *function)
{
    (void)fprintf(stderr, "pgbaton: internal error in %s: expected %s\n", function, condition);
    abort();
}

void *check_alloc(void *pointer)
{
    if (pointer == NULL)
        check_failed("enough memory", __func__);
    return pointer;
}
