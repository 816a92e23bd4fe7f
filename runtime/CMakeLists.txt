ingot_component(ingot_runtime
  SOURCES
    constants.cpp context.cpp cpu_device.cpp cuda_device.cpp cuda_driver.cpp cuda_queue.cpp
    cuda_staging.cpp device.cpp host_queue.cpp inference.cpp model.cpp random_weights.cpp runtime.cpp
    scratch.cpp timing.cpp tuner.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
