// A buffer that Vulkan made goes through an engine and back.
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <array>

#include "support/os.h"
#include "tests/api/app.h"

namespace ingot::tests {
namespace {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define VULKAN(name) reinterpret_cast<PFN_##name>(find_(instance_, #name))

template <class Structure>
Structure tagged(VkStructureType type, const void* next = nullptr) {
  Structure structure{};
  structure.sType = type;
  structure.pNext = const_cast<void*>(next);
  return structure;
}

/// What it makes lasts as long as the process.
class Vulkan : public App {
 protected:
  static constexpr int64_t kRows = 4096;
  static constexpr size_t kBytes = kRows * kWidth * sizeof(float);

  struct Block {
    VkBuffer buffer = nullptr;
    VkDeviceMemory memory = nullptr;
    size_t size = 0;
  };

  void SetUp() override {
    App::SetUp();
    if (IsSkipped()) return;
    const std::optional<os::Library> loader = os::Library::open("libvulkan.so.1");
    if (!loader) GTEST_SKIP() << "there is no Vulkan loader";
    find_ =
        loader->function<std::remove_pointer_t<PFN_vkGetInstanceProcAddr>>("vkGetInstanceProcAddr");
    if (!find_gpu()) GTEST_SKIP() << "Vulkan has no NVIDIA GPU";
    open_device();
  }

  /// One that is not shared is the host's.
  Block make_block(size_t bytes, bool is_shared, bool is_dedicated = false) {
    Block block;
    auto external = tagged<VkExternalMemoryBufferCreateInfo>(
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
    external.handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    auto buffer = tagged<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                             is_shared ? &external : nullptr);
    buffer.size = bytes;
    buffer.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    expect(VULKAN(vkCreateBuffer)(device_, &buffer, nullptr, &block.buffer));
    VkMemoryRequirements needs{};
    VULKAN(vkGetBufferMemoryRequirements)(device_, block.buffer, &needs);

    auto dedicated =
        tagged<VkMemoryDedicatedAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO);
    dedicated.buffer = block.buffer;
    auto exported = tagged<VkExportMemoryAllocateInfo>(
        VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, is_dedicated ? &dedicated : nullptr);
    exported.handleTypes = external.handleTypes;
    auto memory = tagged<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                               is_shared ? &exported : nullptr);
    memory.allocationSize = block.size = needs.size;
    memory.memoryTypeIndex = memory_type(needs, is_shared ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                                          : VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    expect(VULKAN(vkAllocateMemory)(device_, &memory, nullptr, &block.memory));
    expect(VULKAN(vkBindBufferMemory)(device_, block.buffer, block.memory, 0));
    return block;
  }

  std::span<float> map(const Block& block) {
    void* start = nullptr;
    expect(VULKAN(vkMapMemory)(device_, block.memory, 0, kBytes, 0, &start));
    return {static_cast<float*>(start), kBytes / sizeof(float)};
  }

  VkSemaphore make_semaphore(bool is_timeline) {
    auto kind = tagged<VkSemaphoreTypeCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    kind.semaphoreType = is_timeline ? VK_SEMAPHORE_TYPE_TIMELINE : VK_SEMAPHORE_TYPE_BINARY;
    auto exported =
        tagged<VkExportSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, &kind);
    exported.handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
    const auto info =
        tagged<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported);
    VkSemaphore semaphore = nullptr;
    expect(VULKAN(vkCreateSemaphore)(device_, &info, nullptr, &semaphore));
    return semaphore;
  }

  int exported(const Block& block) {
    auto info = tagged<VkMemoryGetFdInfoKHR>(VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR);
    info.memory = block.memory;
    info.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    int descriptor = -1;
    expect(VULKAN(vkGetMemoryFdKHR)(device_, &info, &descriptor));
    return descriptor;
  }

  int exported(VkSemaphore semaphore) {
    auto info = tagged<VkSemaphoreGetFdInfoKHR>(VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR);
    info.semaphore = semaphore;
    info.handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
    int descriptor = -1;
    expect(VULKAN(vkGetSemaphoreFdKHR)(device_, &info, &descriptor));
    return descriptor;
  }

  /// One of the semaphores is null.
  void submit_copy(const Block& from, const Block& to, const VkBufferCopy& region,
                   VkSemaphore before, VkSemaphore after, uint64_t value) {
    auto wanted =
        tagged<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
    wanted.commandPool = pool_;
    wanted.commandBufferCount = 1;
    VkCommandBuffer commands = nullptr;
    expect(VULKAN(vkAllocateCommandBuffers)(device_, &wanted, &commands));
    const auto begin =
        tagged<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
    expect(VULKAN(vkBeginCommandBuffer)(commands, &begin));
    VULKAN(vkCmdCopyBuffer)(commands, from.buffer, to.buffer, 1, &region);
    expect(VULKAN(vkEndCommandBuffer)(commands));

    auto values =
        tagged<VkTimelineSemaphoreSubmitInfo>(VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    auto work = tagged<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO, &values);
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
    values.pWaitSemaphoreValues = values.pSignalSemaphoreValues = &value;
    work.waitSemaphoreCount = values.waitSemaphoreValueCount = before != nullptr ? 1 : 0;
    work.signalSemaphoreCount = values.signalSemaphoreValueCount = after != nullptr ? 1 : 0;
    work.pWaitSemaphores = &before;
    work.pWaitDstStageMask = &stage;
    work.pSignalSemaphores = &after;
    work.commandBufferCount = 1;
    work.pCommandBuffers = &commands;
    expect(VULKAN(vkQueueSubmit)(queue_, 1, &work, nullptr));
  }

  void finish() { expect(VULKAN(vkQueueWaitIdle)(queue_)); }

 private:
  static void expect(VkResult result) {
    if (result != VK_SUCCESS) throw std::runtime_error("Vulkan error " + std::to_string(result));
  }

  bool find_gpu() {
    constexpr uint32_t kNvidia = 0x10DE;
    auto app = tagged<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
    app.apiVersion = VK_API_VERSION_1_2;
    auto info = tagged<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
    info.pApplicationInfo = &app;
    if (VULKAN(vkCreateInstance)(&info, nullptr, &instance_) != VK_SUCCESS) return false;
    std::array<VkPhysicalDevice, 16> gpus{};
    uint32_t count = gpus.size();
    VULKAN(vkEnumeratePhysicalDevices)(instance_, &count, gpus.data());
    for (uint32_t i = 0; i < count && gpu_ == nullptr; ++i) {
      VkPhysicalDeviceProperties facts{};
      VULKAN(vkGetPhysicalDeviceProperties)(gpus[i], &facts);
      if (facts.vendorID == kNvidia) gpu_ = gpus[i];
    }
    return gpu_ != nullptr;
  }

  void open_device() {
    const float priority = 1;
    auto queue = tagged<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
    queue.queueCount = 1;
    queue.pQueuePriorities = &priority;
    auto features = tagged<VkPhysicalDeviceVulkan12Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    features.timelineSemaphore = VK_TRUE;
    const std::array extensions{"VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd"};
    auto info = tagged<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features);
    info.queueCreateInfoCount = 1;
    info.pQueueCreateInfos = &queue;
    info.enabledExtensionCount = extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    expect(VULKAN(vkCreateDevice)(gpu_, &info, nullptr, &device_));
    VULKAN(vkGetDeviceQueue)(device_, 0, 0, &queue_);
    const auto pool = tagged<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
    expect(VULKAN(vkCreateCommandPool)(device_, &pool, nullptr, &pool_));
  }

  uint32_t memory_type(const VkMemoryRequirements& needs, VkMemoryPropertyFlags property) {
    VkPhysicalDeviceMemoryProperties all{};
    VULKAN(vkGetPhysicalDeviceMemoryProperties)(gpu_, &all);
    for (uint32_t i = 0; i < all.memoryTypeCount; ++i) {
      if ((needs.memoryTypeBits >> i & 1) != 0 &&
          (all.memoryTypes[i].propertyFlags & property) != 0)
        return i;
    }
    throw std::runtime_error("Vulkan has no such memory");
  }

  PFN_vkGetInstanceProcAddr find_ = nullptr;
  VkInstance instance_ = nullptr;
  VkPhysicalDevice gpu_ = nullptr;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;
  VkCommandPool pool_ = nullptr;
};

TEST_P(Vulkan, ABufferGoesThroughAnEngineAndBackInTheSemaphoresOrder) {
  const Runtime runtime(options());
  const Block host = make_block(kBytes, false);
  const std::span<float> values = map(host);
  for (const bool is_newer : {false, true}) {
    const Block shared = make_block(2 * kBytes, true, is_newer);
    const Buffer buffer =
        runtime.import_memory(is_newer ? INGOT_VULKAN_DEDICATED_MEMORY : INGOT_VULKAN_MEMORY,
                              exported(shared), shared.size);
    const ingot_handle_kind kind =
        is_newer ? INGOT_VULKAN_TIMELINE_SEMAPHORE : INGOT_VULKAN_SEMAPHORE;
    VkSemaphore drawn = make_semaphore(is_newer);
    VkSemaphore done = make_semaphore(is_newer);
    const Semaphore is_drawn = runtime.import_semaphore(kind, exported(drawn));
    const Semaphore is_done = runtime.import_semaphore(kind, exported(done));

    Context context(runtime.load(amplifier(2).build()));
    context.set_input("x", {INGOT_FLOAT32, buffer.data(), {kRows, kWidth}, INGOT_DEVICE});
    context.bind_output("y", static_cast<std::byte*>(buffer.data()) + kBytes, kBytes);
    for (uint64_t frame = 1; frame <= 50; ++frame) {
      std::ranges::fill(values, frame);
      submit_copy(host, shared, {0, 0, kBytes}, nullptr, drawn, frame);
      context.await(is_drawn, frame);
      context.enqueue();
      context.signal(is_done, frame);
      submit_copy(shared, host, {kBytes, 0, kBytes}, done, nullptr, frame);
      finish();
      ASSERT_EQ(std::ranges::count(values, 4 * frame), std::ssize(values)) << frame;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, Vulkan, testing::Values("gpu"), [](const auto& x) { return x.param; });

}  // namespace
}  // namespace ingot::tests
