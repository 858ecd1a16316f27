find_package(nlohmann_json REQUIRED)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3)

tomolith_layer(remote USES tasks LINKS PkgConfig::zmq nlohmann_json::nlohmann_json Threads::Threads)
