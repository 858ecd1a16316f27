tomolith_layer(pipeline USES compute LINKS Threads::Threads)
