# Builds Tomolith on conda-forge's libraries:
#   conda env create --file environment.yml && conda activate tomolith
#   pip install --no-build-isolation .
# For CUDA, add cuda-nvcc, cuda-cudart-static and libcufft-dev.
name: tomolith
channels: [conda-forge]
dependencies:
  - python>=3.11
  - numpy
  - tqdm
  - pip
  - nanobind
  - scikit-build-core
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - cairo
  - cli11
  - fftw
  - fmt
  - hdf5
  - libhwy
  - libmatio
  - libpng
  - libtiff
  - libzip
  - bzip2
  - libdeflate
  - lz4-c
  - zstd
  - liblzf
  - blosc
  - pugixml
  - zeromq
  - cppzmq
  - nlohmann_json
  - tbb-devel
  # What pkg-config needs to describe cairo.
  - expat
  - freetype
  - xorg-xorgproto
  - zlib
