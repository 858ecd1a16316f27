tomolith_layer(tasks
  SOURCES axis.cpp checkpoint.cpp convert.cpp orbit.cpp placement.cpp preview.cpp project.cpp recon.cpp
          recon_plan.cpp recon_slabs.cpp recon_whole.cpp resources.cpp selection.cpp simulate.cpp sinograms.cpp
          solve.cpp solver.cpp solver_files.cpp stream.cpp transform.cpp ultrasound.cpp
  USES align correct io pipeline solve tomo)
tomolith_kernels(tomolith_tasks recon_slabs.kernel simulate.kernel)
