/* For LD_PRELOAD. The name db.test has the addresses in the file $TEST_ADDRESSES, one a line. While
 * that file is empty, a lookup never returns. No other name resolves, so no query leaves the host.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int lookup(const char *, const char *, const struct addrinfo *, struct addrinfo **);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    lookup *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = hints != NULL ? *hints : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    const char *path = getenv("TEST_ADDRESSES");
    FILE *file =
        path != NULL && name != NULL && strcmp(name, "db.test") == 0 ? fopen(path, "re") : NULL;
    if (file == NULL)
        return real(name, service, &numeric, found);
    *found = NULL;
    struct addrinfo **end = found;
    char address[64];
    while (fscanf(file, "%63s", address) == 1 && real(address, service, &numeric, end) == 0)
        while (*end != NULL)
            end = &(*end)->ai_next;
    (void)fclose(file);
    while (*found == NULL)
        pause();
    return 0;
}
