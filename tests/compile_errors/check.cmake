# Compiles SOURCE with COMPILER, and requires exactly the errors that its comments name.

if(COMPILER MATCHES clang)
  set(options -ferror-limit=0 -fno-caret-diagnostics)
else()
  set(options -fno-diagnostics-show-caret)
endif()
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 -fsyntax-only -w ${options}
          -I${CMAKE_CURRENT_LIST_DIR}/../../include -idirafter ${HANA} ${SOURCE}
  ERROR_VARIABLE output)

# Semicolons and brackets mean something in CMake's lists.
function(lines_with pattern text result)
  string(REGEX REPLACE "[][;]" " " text "${text}")
  string(REGEX MATCHALL "${pattern}[^\n]*" lines "${text}")
  list(TRANSFORM lines REPLACE "^${pattern}" "")
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

file(READ ${SOURCE} text)
lines_with("// error: " "${text}" expected)
lines_with(" error: " "${output}" actual)

foreach(wanted IN LISTS expected)
  set(match "")
  foreach(error IN LISTS actual)
    string(FIND "${error}" "${wanted}" position)
    if(position GREATER -1)
      set(match "${error}")
    endif()
  endforeach()
  list(FIND actual "${match}" index)
  if(index EQUAL -1)
    message(SEND_ERROR "No error says: ${wanted}")
  else()
    list(REMOVE_AT actual ${index})
  endif()
endforeach()
foreach(error IN LISTS actual)
  message(SEND_ERROR "One error too many: ${error}")
endforeach()
