add_executable(tilery-opt tilery_opt.cpp)
target_link_libraries(tilery-opt PRIVATE tilery_jit)
install(TARGETS tilery-opt)
