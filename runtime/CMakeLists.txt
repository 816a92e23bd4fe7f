ingot_component(ingot_runtime
  SOURCES
    constants.cpp context.cpp cpu_device.cpp cuda_device.cpp cuda_driver.cpp cuda_graph.cpp
    cuda_launch.cpp cuda_memory.cpp cuda_queue.cpp cuda_sharing.cpp cuda_staging.cpp device.cpp edition.cpp
    fault_log.cpp host_queue.cpp inference.cpp loaded_plan.cpp memory_pool.cpp model.cpp needs.cpp ports.cpp
    probes.cpp scratch.cpp script_runner.cpp stretch_runner.cpp supply.cpp surface.cpp
    timing.cpp tuner.cpp validity.cpp verifier.cpp warming.cpp weights.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
