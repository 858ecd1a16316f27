tomolith_layer(align
  SOURCES center.cpp kriging.cpp mirror.cpp octave.cpp opposite.cpp seam.cpp sinograms.cpp
  USES compute)
