// The Windows Imaging Component is part of Windows.
#include <fmt/format.h>
#include <wincodec.h>
#include <wrl/client.h>

#include <algorithm>
#include <array>

#include "cli/picture_codec.h"

namespace ingot::cli {
namespace {

using Microsoft::WRL::ComPtr;

struct Format {
  const GUID* id;
  int64_t colors;
  int64_t bands;
  ingot_type type;
};

/// Those that a conversion to the last would cut to 8 bits, put through a profile, or give an
/// alpha.
const auto kFormats = std::to_array<Format>({
    {&GUID_WICPixelFormat8bppGray, 1, 1, INGOT_UINT8},
    {&GUID_WICPixelFormat24bppRGB, 3, 3, INGOT_UINT8},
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

HRESULT make_factory(ComPtr<IWICImagingFactory>& factory) {
  CoInitializeEx(nullptr, COINIT_MULTITHREADED);
  return CoCreateInstance(CLSID_WICImagingFactory, nullptr, CLSCTX_INPROC_SERVER,
                          IID_PPV_ARGS(&factory));
}

std::string profile_of(IWICImagingFactory& factory, IWICBitmapFrameDecode& frame) {
  UINT count = 0;
  if (FAILED(frame.GetColorContexts(0, nullptr, &count))) return "";
  std::vector<ComPtr<IWICColorContext>> owners(count);
  std::vector<IWICColorContext*> contexts;
  for (ComPtr<IWICColorContext>& owner : owners) {
    if (FAILED(factory.CreateColorContext(&owner))) return "";
    contexts.push_back(owner.Get());
  }
  if (count == 0 || FAILED(frame.GetColorContexts(count, contexts.data(), &count))) return "";
  for (IWICColorContext* context : contexts) {
    UINT size = 0;
    if (FAILED(context->GetProfileBytes(0, nullptr, &size)) || size == 0) continue;
    std::string bytes(size, '\0');
    if (SUCCEEDED(context->GetProfileBytes(size, reinterpret_cast<BYTE*>(bytes.data()), &size)))
      return bytes;
  }
  return "";
}

HRESULT set_quality(IPropertyBag2& options) {
  PROPBAG2 option{};
  option.pstrName = const_cast<wchar_t*>(L"ImageQuality");
  VARIANT value{};
  value.vt = VT_R4;
  value.fltVal = kJpegQuality / 100.0F;
  return options.Write(1, &option, &value);
}

}  // namespace

Picture decode_picture(const std::string& path, std::string_view file) {
  const auto verify = [&](HRESULT result) {
    if (FAILED(result))
      bad_picture(path, fmt::format("WIC says {:#x}", static_cast<DWORD>(result)));
  };
  ComPtr<IWICImagingFactory> factory;
  verify(make_factory(factory));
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
  if (stored == GUID_WICPixelFormat24bppBGR || stored == GUID_WICPixelFormat32bppBGR)
    stored = GUID_WICPixelFormat24bppRGB;
  const Format& format = *std::find_if(kFormats.begin(), kFormats.end() - 1,
                                       [&](const Format& x) { return *x.id == stored; });
  Picture picture{width,        height,      format.colors,
                  format.bands, format.type, orientation_of(*frame.Get())};
  check_size(path, picture);
  picture.profile = profile_of(*factory.Get(), *frame.Get());

  ComPtr<IWICBitmapSource> source;
  verify(WICConvertBitmapSource(*format.id, frame.Get(), &source));
  const UINT pitch = width * format.bands * ingot_type_size(format.type);
  const auto samples = std::make_shared<std::vector<BYTE>>(size_t{pitch} * height);
  verify(source->CopyPixels(nullptr, pitch, samples->size(), samples->data()));
  picture.samples = {samples, samples->data()};
  return picture;
}

std::string encode_picture(const std::string& path, const Picture& picture, PictureFormat format) {
  const auto verify = [&](HRESULT result) {
    if (FAILED(result))
      cannot_encode(path, fmt::format("WIC says {:#x}", static_cast<DWORD>(result)));
  };
  const auto own = std::ranges::find_if(kFormats, [&](const Format& x) {
    return x.colors == picture.colors && x.bands == picture.bands && x.type == picture.type;
  });
  const int64_t pitch =
      picture.width * picture.bands * static_cast<int64_t>(ingot_type_size(picture.type));
  verify(own != kFormats.end() && pitch * picture.height <= MAXDWORD ? S_OK : E_INVALIDARG);
  ComPtr<IWICImagingFactory> factory;
  verify(make_factory(factory));
  ComPtr<IWICBitmap> bitmap;
  verify(factory->CreateBitmapFromMemory(
      picture.width, picture.height, *own->id, pitch, pitch * picture.height,
      static_cast<BYTE*>(const_cast<void*>(picture.samples.get())), &bitmap));

  const bool is_png = format == PictureFormat::Png;
  ComPtr<IStream> stream;
  ComPtr<IWICBitmapEncoder> encoder;
  ComPtr<IWICBitmapFrameEncode> frame;
  ComPtr<IPropertyBag2> options;
  verify(CreateStreamOnHGlobal(nullptr, TRUE, &stream));
  verify(factory->CreateEncoder(is_png ? GUID_ContainerFormatPng : GUID_ContainerFormatJpeg,
                                nullptr, &encoder));
  verify(encoder->Initialize(stream.Get(), WICBitmapEncoderNoCache));
  verify(encoder->CreateNewFrame(&frame, &options));
  if (!is_png) verify(set_quality(*options.Get()));
  verify(frame->Initialize(options.Get()));
  if (!picture.profile.empty()) {
    ComPtr<IWICColorContext> context;
    verify(factory->CreateColorContext(&context));
    verify(context->InitializeFromMemory(reinterpret_cast<const BYTE*>(picture.profile.data()),
                                         picture.profile.size()));
    verify(frame->SetColorContexts(1, context.GetAddressOf()));
  }
  GUID nearest = *own->id;
  ComPtr<IWICBitmapSource> source;
  verify(frame->SetSize(picture.width, picture.height));
  verify(frame->SetPixelFormat(&nearest));
  verify(WICConvertBitmapSource(nearest, bitmap.Get(), &source));
  verify(frame->WriteSource(source.Get(), nullptr));
  verify(frame->Commit());
  verify(encoder->Commit());

  STATSTG facts{};
  verify(stream->Stat(&facts, STATFLAG_NONAME));
  verify(stream->Seek({}, STREAM_SEEK_SET, nullptr));
  std::string file(facts.cbSize.QuadPart, '\0');
  verify(stream->Read(file.data(), file.size(), nullptr));
  return file;
}

}  // namespace ingot::cli
