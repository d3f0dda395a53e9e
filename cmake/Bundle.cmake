# tilery_bundle(TARGET...) names programs and shared libraries for scripts/bundle, which builds the target `bundled` and
# packs the files that bundled.txt lists.

if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(bundled)
  file(GENERATE OUTPUT bundled.txt CONTENT "$<JOIN:$<GENEX_EVAL:$<TARGET_PROPERTY:bundled,TILERY_FILES>>,\n>\n")
endif()

function(tilery_bundle)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  add_dependencies(bundled ${ARGN})
  foreach(target IN LISTS ARGN)
    get_target_property(has_soname ${target} SOVERSION)
    if(has_soname STREQUAL "has_soname-NOTFOUND")
      set_property(TARGET bundled APPEND PROPERTY TILERY_FILES $<TARGET_FILE:${target}>)
    else()
      set_property(TARGET bundled APPEND PROPERTY TILERY_FILES $<TARGET_SONAME_FILE:${target}>)
    endif()
  endforeach()
endfunction()
