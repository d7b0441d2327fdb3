cmake_minimum_required(VERSION 3.19)
project(pgbaton VERSION 0.1.0 DESCRIPTION "Leader election on PostgreSQL" LANGUAGES C)

option(PGBATON_TESTS "Build the tests" OFF)
option(PGBATON_WERROR "Treat warnings as errors" OFF)
option(PGBATON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

include(GNUInstallDirs)
include(cmake/Modules.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(MHD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)

add_library(baton_options INTERFACE)
target_include_directories(baton_options INTERFACE server include)
target_compile_definitions(baton_options INTERFACE _GNU_SOURCE
                           PGBATON_BUILD_VERSION="${PROJECT_VERSION}")
target_compile_options(baton_options INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
  -Wmissing-prototypes -Wvla -fstack-protector-strong $<$<BOOL:${PGBATON_WERROR}>:-Werror>)
if(PGBATON_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE layered CONFIGURE_DEPENDS server/*.[ch] server/layers.txt)
add_custom_command(OUTPUT layers.checked DEPENDS ${layered} cmake/check_layers.sh
  COMMAND sh "${PROJECT_SOURCE_DIR}/cmake/check_layers.sh" "${PROJECT_SOURCE_DIR}/server"
  COMMAND "${CMAKE_COMMAND}" -E touch layers.checked COMMENT "Checking the layers" VERBATIM)
add_custom_target(layers DEPENDS layers.checked)
add_dependencies(baton_options layers)

set(parts server/*/CMakeLists.txt packaging/CMakeLists.txt)
if(PGBATON_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  list(APPEND parts tests/*/CMakeLists.txt)
endif()
file(GLOB parts CONFIGURE_DEPENDS ${parts})
foreach(part IN LISTS parts)
  get_filename_component(folder "${part}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
