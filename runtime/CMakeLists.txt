ingot_component(ingot_runtime
  SOURCES
    constants.cpp context.cpp cpu_device.cpp cuda_device.cpp cuda_driver.cpp cuda_queue.cpp
    cuda_staging.cpp device.cpp host_queue.cpp inference.cpp memory_pool.cpp model.cpp
    probes.cpp random_weights.cpp runtime.cpp scratch.cpp script_runner.cpp segment_runner.cpp
    timing.cpp tuner.cpp verifier.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
