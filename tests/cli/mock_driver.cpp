// A libcuda.so.1 that only describes a GPU, as MOCK_CUDA, MOCK_ARCHITECTURE and MOCK_BYTES say.
#include <cstdlib>
#include <map>
#include <string>

namespace {

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoi(value) : otherwise;
}

template <class T>
int give(T* place, int value) {
  *place = value;
  return 0;
}

int start(unsigned /*flags*/) { return 0; }
int count(int* gpus) { return give(gpus, 1); }
int device(int* handle, int ordinal) { return give(handle, ordinal); }
int memory(size_t* bytes, int /*device*/) { return give(bytes, setting("MOCK_BYTES", 1 << 30)); }

int attribute(int* value, int which, int /*device*/) {
  constexpr int kMajor = 75;
  const int architecture = setting("MOCK_ARCHITECTURE", 86);
  return give(value, which == kMajor ? architecture / 10 : architecture % 10);
}

int refuse() {
  constexpr int kNotSupported = 801;
  return kNotSupported;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int cuDriverGetVersion(int* version) {
  return give(version, setting("MOCK_CUDA", 13000));
}

extern "C" [[gnu::visibility("default")]] int cuGetProcAddress_v2(const char* name,
                                                                  void** address) {
  const std::map<std::string, void*> known{
      {"cuInit", reinterpret_cast<void*>(start)},
      {"cuDeviceGetCount", reinterpret_cast<void*>(count)},
      {"cuDeviceGet", reinterpret_cast<void*>(device)},
      {"cuDeviceTotalMem", reinterpret_cast<void*>(memory)},
      {"cuDeviceGetAttribute", reinterpret_cast<void*>(attribute)}};
  *address = known.contains(name) ? known.at(name) : reinterpret_cast<void*>(refuse);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
