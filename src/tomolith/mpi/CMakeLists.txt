tomolith_layer(mpi USES compute)
