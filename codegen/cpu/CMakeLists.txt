tilery_component(cpu USES llvm SOURCES
  along_axis.cpp arrays.cpp code.cpp compile.cpp emit.cpp fusion.cpp host.cpp math.cpp product.cpp tiles.cpp)
