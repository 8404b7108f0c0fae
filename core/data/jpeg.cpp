#include "data/picture.hpp"

// jerror.h needs what jpeglib.h defines.
#include <jpeglib.h>
//
#include <jerror.h>

#include <array>
#include <csetjmp>

namespace bh::host {
namespace {

/// libjpeg's errors leave by longjmp, so nothing that `decode` has on the stack may need
/// destroying.
class JpegDecoder {
public:
  JpegDecoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  void read(std::FILE* file, Picture& picture) {
    if (setjmp(exit_) != 0) {
      throw Error(message_.data());
    }
    decode(file, picture);
  }

private:
  [[noreturn]] static void fail(j_common_ptr info) {
    JpegDecoder& self = *static_cast<JpegDecoder*>(info->client_data);
    info->err->format_message(info, self.message_.data());
    std::longjmp(self.exit_, 1);
  }

  /// libjpeg only warns where pixels are lost, and makes them up. Other warnings are harmless.
  static void warn(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC)) {
      fail(info);
    }
  }

  [[gnu::noinline]] void decode(std::FILE* file, Picture& picture) {
    jpeg_create_decompress(&info_);
    jpeg_stdio_src(&info_, file);
    jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&info_, TRUE);
    constexpr std::string_view exif_start("Exif\0\0", 6);
    for (auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (text.starts_with(exif_start) && picture.exif.empty()) {
        picture.exif = text.substr(exif_start.size());
      }
    }
    if (info_.out_color_space == JCS_UNKNOWN) {
      throw Error("it is neither grey, RGB nor CMYK");
    }
    picture.allocate(info_.image_height, info_.image_width, info_.num_components);
    jpeg_start_decompress(&info_);
    for (std::int64_t y = 0; y < picture.height; ++y) {
      JSAMPROW row = &picture.pixels[y * picture.width * picture.channels];
      jpeg_read_scanlines(&info_, &row, 1);
    }
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

/// The inks are stored inverted, as Adobe's programs write them.
void cmyk_to_rgb(Picture& picture) {
  const std::int64_t area = picture.height * picture.width;
  for (std::int64_t i = 0; i < area; ++i) {
    const int white = picture.pixels[4 * i + 3];
    for (std::int64_t c = 0; c < 3; ++c) {
      picture.pixels[3 * i + c] =
          static_cast<std::uint8_t>((picture.pixels[4 * i + c] * white + 127) / 255);
    }
  }
  picture.channels = 3;
  picture.pixels.resize(3 * area);
}

} // namespace

Picture decode_jpeg(std::FILE* file) {
  Picture picture;
  JpegDecoder().read(file, picture);
  if (picture.channels == 4) {
    cmyk_to_rgb(picture);
  }
  return picture;
}

} // namespace bh::host
