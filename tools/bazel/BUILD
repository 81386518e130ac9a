# Set for wheels, which must not name the folder that TensorFlow was in while they were built.
config_setting(
    name = "relocatable",
    define_values = {"relocatable": "true"},
    visibility = ["//visibility:public"],
)
