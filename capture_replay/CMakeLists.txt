# The writer is part of the library.
ingot_component(ingot_capture
  SOURCES blob_store.cpp builds.cpp call.cpp deferred_weights.cpp journal.cpp json.cpp
    recorder.cpp secrecy.cpp weight_digests.cpp
  USES ingot_aot
  HIDES ingot_uses_json)
target_include_directories(ingot_capture PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ingot_capture PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
