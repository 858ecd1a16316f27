tomolith_layer(tasks USES align correct io pipeline solve tomo)
