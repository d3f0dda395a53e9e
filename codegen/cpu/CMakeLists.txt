tilery_component(cpu USES llvm SOURCES
  along_axis.cpp arrays.cpp code.cpp compile.cpp emit.cpp fusion.cpp host.cpp math.cpp product.cpp tiles.cpp)
# Most of these files include LLVM's builder, which takes longer to read than they do.
set_target_properties(tilery_cpu PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
