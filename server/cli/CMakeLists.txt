# Each commands/NAME.c defines command_NAME; the list of them is generated from the file names.
file(GLOB names CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/commands" commands/*.c)
list(TRANSFORM names REPLACE "(.*)\\.c$" "command_\\1")
list(JOIN names ", " declared)
list(JOIN names ", &" listed)
file(CONFIGURE OUTPUT commands.c CONTENT [[
#include "cli/command.h"
extern const struct command @declared@;
const struct command *const commands[] = {&@listed@, NULL};
]] @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(pgbaton ${sources} "${CMAKE_CURRENT_BINARY_DIR}/commands.c")
target_link_libraries(pgbaton PRIVATE baton_http baton_sink PkgConfig::CURL)
