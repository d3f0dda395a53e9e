# Writes to OUTPUT the file that a reader of PAGE would: its first snippet, then each other as a function. The tests'
# own headers would hide one that the page forgets to include.
cmake_minimum_required(VERSION 3.25)

file(READ ${PAGE} rest)
string(REGEX MATCH "```cpp\n([^`]*)```" preamble "${rest}")
set(source "${CMAKE_MATCH_1}")
set(count 0)
while(rest MATCHES "```cpp host\n([^`]*)```(.*)")
  math(EXPR count "${count} + 1")
  string(APPEND source "void snippet_${count}() {\n${CMAKE_MATCH_1}}\n")
  set(rest "${CMAKE_MATCH_2}")
endwhile()
file(WRITE ${OUTPUT} "${source}")
