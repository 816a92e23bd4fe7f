# The script behind ingot_embed.
file(WRITE ${OUTPUT} "")
foreach(path IN LISTS FILES)
  file(READ ${path} contents)
  cmake_path(GET path FILENAME name)
  file(APPEND ${OUTPUT} "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
endforeach()
