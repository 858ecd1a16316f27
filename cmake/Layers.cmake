# tomolith_layer(NAME SOURCES files... [USES layers...] [LINKS libraries...])
#
# One folder of src/tomolith as a library. Third-party libraries stay private to it.
function(tomolith_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LINKS")
  add_library(tomolith_${name} STATIC ${arg_SOURCES})
  add_library(Tomolith::${name} ALIAS tomolith_${name})
  list(TRANSFORM arg_USES PREPEND Tomolith::)
  target_include_directories(tomolith_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(tomolith_${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_LINKS})
endfunction()
