/* Assertions about our own code. They stay on in release builds: a node that stops is replaced,
 * and one that runs on in a wrong state may lead twice. Outside input gets an error instead. */
#pragma once

#include <stddef.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __func__))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void check_failed(const char *condition, const char *function);

/* Returns a fresh allocation, or aborts if there is none. For the program's small objects only:
 * the library, and whatever a user can make large, report ERROR_MEMORY. */
void *check_alloc(void *pointer) __attribute__((returns_nonnull));
