cmake_minimum_required(VERSION 3.18)
project(singleton C)

find_package(pgbaton 0.1 REQUIRED)
add_executable(singleton singleton.c)
target_link_libraries(singleton PRIVATE pgbaton::pgbaton) # or pgbaton::static
