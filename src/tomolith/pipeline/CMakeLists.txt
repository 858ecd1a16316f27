find_package(nlohmann_json REQUIRED)

tomolith_layer(pipeline USES compute io LINKS Threads::Threads nlohmann_json::nlohmann_json)
