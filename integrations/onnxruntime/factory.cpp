// What ONNX Runtime finds in this library: the devices, and a provider for each session.
#include "integrations/onnxruntime/gpu_memory.h"
#include "integrations/onnxruntime/provider.h"
#include "support/json.h"

namespace ingot::ort {
namespace {

OrtEp* make_provider(std::span<const OrtKeyValuePairs* const> devices,
                     const OrtSessionOptions& session, const OrtLogger& logger) {
  check(devices.size() == 1, "a session runs on one of Ingot's devices, but was given {}",
        devices.size());
  return new Provider(session, Ort::ConstKeyValuePairs(devices[0]).GetValue("device"), logger);
}

class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{} {
    ort_version_supported = ORT_API_VERSION;
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "Ingot"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return ingot_version(); };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* found,
                             size_t found_count, OrtEpDevice** offers, size_t room,
                             size_t* count) noexcept {
      return guard([&] { *count = of(self).offer_devices({found, found_count}, {offers, room}); });
    };
    CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const* facts, size_t count,
                  const OrtSessionOptions* session, const OrtLogger* logger,
                  OrtEp** provider) noexcept {
      return guard([&] { *provider = make_provider({facts, count}, *session, *logger); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
    CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* memory, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept {
      return guard([&] {
        *allocator = memory != nullptr
                         ? &of(self).gpus_.at(Ort::ConstMemoryInfo(memory).GetDeviceId())
                         : nullptr;
      });
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** transfer) noexcept {
      return guard([&] {
        *transfer = of(self).gpus_.empty() ? nullptr : make_data_transfer(of(self).gpus_);
      });
    };
  }

 private:
  static Factory& of(OrtEpFactory* self) { return *static_cast<Factory*>(self); }

  /// GPUs come first, since a session that names only the provider gets its first device.
  size_t offer_devices(std::span<const OrtHardwareDevice* const> found,
                       std::span<OrtEpDevice*> offers) {
    const auto cpu =
        std::ranges::find(found, OrtHardwareDeviceType_CPU, Ort::GetApi().HardwareDevice_Type);
    const Json report = Json::parse(devices());
    size_t count = 0;
    for (const Json& device : report["devices"]) {
      if (count == offers.size()) break;
      const std::string name = device["device"];
      const Ort::KeyValuePairs facts(
          {{"device", name}, {"hardware", device["hardware"]}, {"target", device["target"]}});
      if (name != "cpu") {
        offers[count++] = offer_gpu(name.substr(name.find(':') + 1), facts);
      } else if (cpu != found.end()) {
        offers[count++] = offer(*cpu, facts, nullptr);
      }
    }
    return count;
  }

  OrtEpDevice* offer(const OrtHardwareDevice* hardware, const OrtKeyValuePairs* facts,
                     const OrtKeyValuePairs* options) {
    OrtEpDevice* device = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(this, hardware, facts, options, &device));
    return device;
  }

  /// The GPUs that ONNX Runtime finds are the display system's, which differ from CUDA's in a
  /// container, under WSL, or with CUDA_VISIBLE_DEVICES. So these are described anew.
  OrtEpDevice* offer_gpu(const std::string& number, const OrtKeyValuePairs* facts) {
    const auto ordinal = static_cast<uint32_t>(std::stoul(number));
    Ort::KeyValuePairs kind;
    kind.Add("Discrete", "1");
    OrtHardwareDevice* hardware = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(OrtHardwareDeviceType_GPU, kNvidia,
                                                           ordinal, "NVIDIA", kind, &hardware));
    hardware_.emplace_back(hardware, Ort::GetEpApi().ReleaseHardwareDevice);
    Ort::KeyValuePairs options;
    options.Add("device_id", number.c_str());
    OrtEpDevice* device = offer(hardware, facts, options);
    Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(
        device, gpus_.try_emplace(ordinal, ordinal).first->second.info()));
    return device;
  }

  GpuMemories gpus_;
  std::vector<std::shared_ptr<OrtHardwareDevice>> hardware_;
};

}  // namespace
}  // namespace ingot::ort

#ifdef _WIN32
#define INGOT_ENTRY extern "C" __declspec(dllexport)
#else
#define INGOT_ENTRY extern "C" [[gnu::visibility("default")]]
#endif

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
INGOT_ENTRY OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                         const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                         size_t /*room*/, size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message =
        fmt::format("Ingot needs ONNX Runtime 1.{} or later, and this is {}", ORT_API_VERSION,
                    base->GetVersionString());
    return base->GetApi(1)->CreateStatus(ORT_EP_FAIL, message.c_str());
  }
  Ort::InitApi(api);
  return ingot::ort::guard([&] {
    factories[0] = new ingot::ort::Factory;
    *count = 1;
  });
}

INGOT_ENTRY OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<ingot::ort::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
