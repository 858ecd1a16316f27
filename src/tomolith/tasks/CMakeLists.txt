tomolith_layer(tasks
  SOURCES axis.cpp convert.cpp orbit.cpp preview.cpp project.cpp recon.cpp recon_plan.cpp resources.cpp
          selection.cpp simulate.cpp sinograms.cpp solver.cpp stream.cpp transform.cpp
  USES align correct io pipeline solve tomo)
tomolith_kernels(tomolith_tasks simulate.kernel)
