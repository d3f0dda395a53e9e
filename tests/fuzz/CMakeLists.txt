# One libFuzzer target for each format that Tilery parses. Only the `fuzz` preset builds them.
if(TILERY_LIBFUZZER)
  add_custom_target(tilery_fuzzers)
endif()

function(tilery_fuzzer name component)
  if(TILERY_LIBFUZZER)
    add_executable(tilery_fuzz_${name} ${name}.cpp)
    target_link_options(tilery_fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(tilery_fuzzers tilery_fuzz_${name})
  else()
    # The linter still needs to know how the file is compiled.
    add_library(tilery_fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}.cpp)
  endif()
  target_link_libraries(tilery_fuzz_${name} PRIVATE ${component})
endfunction()

tilery_fuzzer(ir_text tilery_ir)
tilery_fuzzer(cache_entry tilery_jit)
tilery_fuzzer(tuning_file tilery_jit)
tilery_fuzzer(kernel_file tilery_runtime)
