tomolith_layer(pipeline SOURCES graph.cpp USES compute LINKS Threads::Threads)
