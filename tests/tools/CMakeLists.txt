# tilery_opt_test(NAME EXPECTED ARGUMENT...) requires tilery-opt's output to match a regular expression.
function(tilery_opt_test name expected)
  add_test(NAME opt_${name} COMMAND tilery-opt ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(opt_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

tilery_opt_test(passes "mul %1, i64\\(1024\\)" --passes fold,remove-dead scale.ir)
tilery_opt_test(ptx "\\.target sm_80.*\\.entry [a-z_]*scale" --emit=ptx --target sm_80 scale.ir)
tilery_opt_test(after "^// after hoist\nkernel" --after hoist scale.ir)
tilery_opt_test(unknown_pass "no pass \"unfold\".*remove-dead" --passes unfold scale.ir)
tilery_opt_test(malformed "CMakeLists.txt:1:1: expected" CMakeLists.txt)
