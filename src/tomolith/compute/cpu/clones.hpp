#pragma once

// Marks a function to be compiled for each vector width, and chosen when the program starts.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define TOMOLITH_FOR_EACH_ISA \
  [[gnu::flatten, gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#else
#define TOMOLITH_FOR_EACH_ISA
#endif
