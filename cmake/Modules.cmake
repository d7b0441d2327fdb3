# pgbaton_module(NAME [LIBRARY...]): the sources of the current folder as the library baton_NAME.
function(pgbaton_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(baton_${name} STATIC ${sources})
  target_link_libraries(baton_${name} PUBLIC baton_options ${ARGN})
endfunction()

# pgbaton_embed(TARGET SYMBOL ROOT PATTERN...): compiles the files under ROOT into TARGET.
function(pgbaton_embed target symbol root)
  list(TRANSFORM ARGN PREPEND "${root}/" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${root}" ${patterns})
  list(TRANSFORM files PREPEND "${root}/" OUTPUT_VARIABLE paths)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  set(script "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${root}" "-DFILES=${files}" "-DSYMBOL=${symbol}"
            "-DOUTPUT=${output}" -P "${script}"
    DEPENDS ${paths} "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
  # Without a target of its own, the table would wait for every library that TARGET links.
  add_custom_target(${target}_${symbol} DEPENDS "${output}")
  add_dependencies(${target} ${target}_${symbol})
endfunction()
