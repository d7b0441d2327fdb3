/* Migrates the schema that PGBATON_DB and PGBATON_SCHEMA name, and prints both versions. */
#include <stdio.h>
#include <stdlib.h>

#include "store/client.h"

int main(void)
{
    struct store_config config = {.db = getenv("PGBATON_DB"), .schema = getenv("PGBATON_SCHEMA")};
    struct error error;
    struct client *client = client_open(&config, &error);
    int before = 0;
    int after = 0;
    bool ok = client != NULL && client_migrate(client, 60000, &before, &after, &error);
    client_close(client);
    if (!ok) {
        (void)fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    printf("%d %d\n", before, after);
    return 0;
}
