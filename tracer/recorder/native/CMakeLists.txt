cmake_minimum_required(VERSION 3.18)
project(tracer_recorder C)

set(SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(WERROR "Fail on warnings. Off for users, as each new compiler finds more" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# A file uses only its own folder and those before it, and no files use each other in a cycle.
set(layers base python snapshots driver ledger stacks images faults bounds watches calls guards hooks)
list(TRANSFORM layers APPEND /*.c OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
add_library(tracer_recorder MODULE ${sources})
set_target_properties(tracer_recorder PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON)
target_compile_definitions(tracer_recorder PRIVATE _GNU_SOURCE)
target_include_directories(tracer_recorder PRIVATE .)
# Fortified headers define fprintf themselves. C++ exceptions pass through the PyTorch hooks.
target_compile_options(tracer_recorder PRIVATE
  -Wall -Wextra $<$<BOOL:${WERROR}>:-Werror> -U_FORTIFY_SOURCE -fno-strict-aliasing -fasynchronous-unwind-tables)
target_link_options(tracer_recorder PRIVATE
  LINKER:-Bsymbolic-functions,-z,now,-z,nodelete,--no-as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_source_files_properties(base/loader.c hooks/dlsym.c driver/gates.c driver/linked_gates.c driver/interruption.c PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-lto")
# ThreadSanitizer calls sigaction before it is ready to be called back.
set_source_files_properties(hooks/crashes.c faults/driver_crashes.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)

# GCC clears a small structure with a string instruction, which is slow to start.
include(CheckCCompilerFlag)
set(plain_clearing -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
check_c_compiler_flag(${plain_clearing} has_plain_clearing)
if(has_plain_clearing)
  target_compile_options(tracer_recorder PRIVATE ${plain_clearing})
endif()

if(SANITIZE)
  target_compile_options(tracer_recorder PRIVATE -g -fsanitize=${SANITIZE} -fno-sanitize-recover=all)
  target_link_options(tracer_recorder PRIVATE -fsanitize=${SANITIZE})
else()
  target_link_options(tracer_recorder PRIVATE LINKER:-z,defs)
  # A hook starts with cold caches, so each call from one file into another is a miss.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT can_inline_across_files)
  set_target_properties(tracer_recorder PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${can_inline_across_files})
endif()

# glibc 2.34 moved these libraries' functions into libc under a new symbol version. Linking against
# stand-ins leaves plain references, which every glibc resolves, whichever one built the wheel.
set(old_libraries dl pthread)
set(old_versions 2 0)
foreach(name version IN ZIP_LISTS old_libraries old_versions)
  add_library(old_${name} SHARED old_glibc/lib${name}.c)
  set_target_properties(old_${name} PROPERTIES NO_SONAME ON)
  target_link_options(old_${name} PRIVATE LINKER:-soname,lib${name}.so.${version})
  target_link_libraries(tracer_recorder PRIVATE old_${name})
endforeach()

add_library(tracer_heap MODULE heap_preload/heap_hooks.c)
add_library(tracer_debugger MODULE debugger_preload/passing_signals.c)
foreach(library tracer_heap tracer_debugger)
  set_target_properties(${library} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden SKIP_BUILD_RPATH ON)
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  target_include_directories(${library} PRIVATE .)
  target_compile_options(${library} PRIVATE
    -Wall -Wextra $<$<BOOL:${WERROR}>:-Werror> -U_FORTIFY_SOURCE -fno-builtin -fasynchronous-unwind-tables)
  target_link_options(${library} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${library} PRIVATE old_dl)
endforeach()

install(TARGETS tracer_recorder tracer_heap tracer_debugger LIBRARY DESTINATION tracer/recorder)
