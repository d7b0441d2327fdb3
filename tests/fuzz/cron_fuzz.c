/* Any text is refused or names times, and those agree with each other. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/check.h"
#include "settings/cron.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Two hours before the clocks of that zone go forward, and before they go back. */
    static const int64_t starts_s[] = {1774738800, 1792882800};
    CHECK(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 0) == 0);
    tzset();
    char *text = check_alloc(strndup((const char *)data, size));
    struct cron cron;
    struct error error;
    if (cron_parse(text, &cron, &error)) {
        int64_t start_s = starts_s[size % 2];
        int64_t first_s = cron_next(&cron, start_s);
        CHECK(first_s > start_s);
        if (first_s != CRON_NEVER) {
            int64_t second_s = cron_next(&cron, first_s);
            CHECK(second_s > first_s && cron_next(&cron, first_s - 1) == first_s);
            CHECK(second_s == CRON_NEVER || cron_latest(&cron, start_s, second_s - 1) == first_s);
        }
    }
    free(text);
    return 0;
}
