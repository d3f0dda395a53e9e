# A user's project, which check.cmake builds against an installed Tilery.
cmake_minimum_required(VERSION 3.25)
project(User LANGUAGES CXX)

find_package(Tilery 0.1 REQUIRED)
add_executable(user 01_vector_add.cpp)
target_link_libraries(user PRIVATE tilery::tilery)
