find_package(nlohmann_json REQUIRED)

tomolith_layer(tasks USES align correct io pipeline solve tomo LINKS nlohmann_json::nlohmann_json)
