tomolith_layer(align USES solve tomo)
