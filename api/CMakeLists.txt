add_library(ingot SHARED)
ingot_sources(ingot
  boundary.cpp builder.cpp check.cpp engine.cpp engine_report.cpp options.cpp recording.cpp
  refit.cpp statuses.cpp tensors.cpp)
add_library(Ingot::ingot ALIAS ingot)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ingot INTERFACE cxx_std_20)
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot PRIVATE ingot_aot ingot_capture ingot_uses_json)
if(WIN32)
  set_target_properties(ingot PROPERTIES
    DEFINE_SYMBOL INGOT_EXPORTS PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
else()
  # Apps bring their own SQLite and fmt, so nothing but the C ABI is exported. A compiling thread may
  # outlive the last handle, so the library is never unloaded.
  target_link_options(ingot PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-z,nodelete
    $<$<NOT:$<BOOL:${INGOT_FUZZ}>>:LINKER:--no-undefined>)
  set_target_properties(ingot PROPERTIES SOVERSION 1)
endif()

if(INGOT_RUNTIME)
  ingot_sources(ingot
    buffer.cpp cache.cpp context.cpp diagnosis.cpp model.cpp run_records.cpp runtime.cpp
    runtime_options.cpp runtime_reports.cpp sharing.cpp)
  target_link_libraries(ingot PRIVATE ingot_runtime)
  if(INGOT_CPU_MODULE)
    add_dependencies(ingot ingot_cpu)
  endif()
endif()
