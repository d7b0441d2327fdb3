# Preloaded into the program by tests, so it is built without the sanitizers' runtime.
add_library(test_resolver MODULE resolver.c)
target_link_libraries(test_resolver PRIVATE baton_options ${CMAKE_DL_LIBS})
target_compile_options(test_resolver PRIVATE -fno-sanitize=all -fvisibility=default)
target_link_options(test_resolver PRIVATE -fno-sanitize=all)
set_target_properties(test_resolver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
