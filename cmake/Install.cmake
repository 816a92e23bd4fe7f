# What `cmake --install` writes, in the components runtime, development, inspector and nvrtc. Every
# path in it is relative, so the tree can be moved.

set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

function(ingot_install_program target component)
  if(TARGET ${target})
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
    install(TARGETS ${target} ${ARGN} COMPONENT ${component})
  endif()
endfunction()

set(library_folder ${CMAKE_INSTALL_LIBDIR})
if(WIN32)
  set(library_folder ${CMAKE_INSTALL_BINDIR})
endif()
foreach(library ingot ingot_c ingot_cpu ingot_executorch ingot_lean ingot_onnxruntime ingot_tasks)
  if(TARGET ${library})
    install(TARGETS ${library} EXPORT Ingot
      LIBRARY DESTINATION ${library_folder}
              COMPONENT runtime NAMELINK_COMPONENT development
      RUNTIME COMPONENT runtime
      ARCHIVE COMPONENT development
      INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endif()
endforeach()
ingot_install_program(ingot_cli runtime EXPORT Ingot)
ingot_install_program(ingot_exec runtime)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot COMPONENT runtime)
install(FILES ${INGOT_NOTICES} DESTINATION ${CMAKE_INSTALL_DATADIR}/ingot COMPONENT runtime)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(DIRECTORY include/ingot TYPE INCLUDE COMPONENT development)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/ingot COMPONENT development)
install(EXPORT Ingot NAMESPACE Ingot:: FILE IngotTargets.cmake DESTINATION ${config_folder}
  COMPONENT development)
# A program that was written against one version works with every later one.
write_basic_package_version_file(IngotConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/IngotApps.cmake cmake/IngotConfig.cmake ${PROJECT_BINARY_DIR}/IngotConfigVersion.cmake
  DESTINATION ${config_folder} COMPONENT development)
file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package ingot ingot-tasks)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT development)
endforeach()

if(TARGET ingot_inspector)
  ingot_install_program(ingot_inspector inspector)
  install(FILES gui/ingot-inspector.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications
    COMPONENT inspector)
  install(FILES gui/ingot-inspector.svg
    DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps COMPONENT inspector)
endif()

# NVRTC that was fetched, since the machine then has no other.
if(INGOT_RUNTIME AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB links ${INGOT_FETCHED}/nvrtc/libnvrtc*)
  foreach(link IN LISTS links)
    file(REAL_PATH ${link} library)
    install(FILES ${library} DESTINATION ${CMAKE_INSTALL_LIBDIR}/nvrtc COMPONENT nvrtc)
  endforeach()
endif()
