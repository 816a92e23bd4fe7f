// The Windows Imaging Component is part of Windows.
#include <fmt/format.h>
#include <wincodec.h>
#include <wrl/client.h>

#include <algorithm>
#include <array>

#include "cli/picture_decoder.h"

namespace ingot::cli {
namespace {

using Microsoft::WRL::ComPtr;

struct Format {
  const GUID* id;
  int64_t colors;
  int64_t bands;
  ingot_type type;
};

/// Those that a conversion to the last would cut to 8 bits, or put through a profile.
const auto kFormats = std::to_array<Format>({
    {&GUID_WICPixelFormat16bppGray, 1, 1, INGOT_UINT16},
    {&GUID_WICPixelFormat48bppRGB, 3, 3, INGOT_UINT16},
    {&GUID_WICPixelFormat64bppRGBA, 3, 4, INGOT_UINT16},
    {&GUID_WICPixelFormat32bppGrayFloat, 1, 1, INGOT_FLOAT32},
    {&GUID_WICPixelFormat96bppRGBFloat, 3, 3, INGOT_FLOAT32},
    {&GUID_WICPixelFormat128bppRGBFloat, 3, 4, INGOT_FLOAT32},
    {&GUID_WICPixelFormat128bppRGBAFloat, 3, 4, INGOT_FLOAT32},
    {&GUID_WICPixelFormat32bppCMYK, 4, 4, INGOT_UINT8},
    {&GUID_WICPixelFormat64bppCMYK, 4, 4, INGOT_UINT16},
    {&GUID_WICPixelFormat32bppRGBA, 3, 4, INGOT_UINT8},
});

int orientation_of(IWICBitmapFrameDecode& frame) {
  ComPtr<IWICMetadataQueryReader> metadata;
  if (FAILED(frame.GetMetadataQueryReader(&metadata))) return 1;
  for (const wchar_t* tag : {L"/app1/ifd/{ushort=274}", L"/ifd/{ushort=274}"}) {  // JPEG's, TIFF's
    PROPVARIANT value{};
    if (FAILED(metadata->GetMetadataByName(tag, &value))) continue;
    const int orientation = value.vt == VT_UI2 ? value.uiVal : 1;
    PropVariantClear(&value);
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
  }
  return 1;
}

}  // namespace

Picture decode_picture(const std::string& path, std::string_view file) {
  const auto verify = [&](HRESULT result) {
    if (FAILED(result))
      bad_picture(path, fmt::format("WIC says {:#x}", static_cast<DWORD>(result)));
  };
  CoInitializeEx(nullptr, COINIT_MULTITHREADED);
  ComPtr<IWICImagingFactory> factory;
  verify(CoCreateInstance(CLSID_WICImagingFactory, nullptr, CLSCTX_INPROC_SERVER,
                          IID_PPV_ARGS(&factory)));
  ComPtr<IWICStream> stream;
  verify(factory->CreateStream(&stream));
  verify(stream->InitializeFromMemory(reinterpret_cast<BYTE*>(const_cast<char*>(file.data())),
                                      std::min<size_t>(file.size(), MAXDWORD)));
  ComPtr<IWICBitmapDecoder> decoder;
  verify(factory->CreateDecoderFromStream(stream.Get(), nullptr, WICDecodeMetadataCacheOnDemand,
                                          &decoder));
  ComPtr<IWICBitmapFrameDecode> frame;
  verify(decoder->GetFrame(0, &frame));

  UINT width = 0;
  UINT height = 0;
  GUID stored{};
  verify(frame->GetSize(&width, &height));
  verify(frame->GetPixelFormat(&stored));
  const Format& format = *std::find_if(kFormats.begin(), kFormats.end() - 1,
                                       [&](const Format& x) { return *x.id == stored; });
  Picture picture{width,        height,      format.colors,
                  format.bands, format.type, orientation_of(*frame.Get())};
  check_size(path, picture);

  ComPtr<IWICBitmapSource> source;
  verify(WICConvertBitmapSource(*format.id, frame.Get(), &source));
  const UINT pitch = width * format.bands * ingot_type_size(format.type);
  const auto samples = std::make_shared<std::vector<BYTE>>(size_t{pitch} * height);
  verify(source->CopyPixels(nullptr, pitch, samples->size(), samples->data()));
  picture.samples = {samples, samples->data()};
  return picture;
}

}  // namespace ingot::cli
