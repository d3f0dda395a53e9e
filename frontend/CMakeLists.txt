tilery_component(frontend USES ir SOURCES
  branches.cpp call.cpp debug.cpp elementwise.cpp extremes.cpp handle.cpp loops.cpp make.cpp matrix.cpp memory.cpp
  random.cpp rearrange.cpp reduce.cpp sort.cpp tracer.cpp)
