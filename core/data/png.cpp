#include "data/picture.hpp"

#include <png.h>

namespace bh::host {
namespace {

/// libpng's errors leave by longjmp, so nothing that `decode` has on the stack may need destroying.
class PngDecoder {
public:
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read(std::FILE* file, Picture& picture) {
    if (info_ == nullptr) {
      throw std::bad_alloc();
    }
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw Error(std::feof(file) != 0 ? "the file ends early" : message_);
    }
    decode(file, picture);
  }

private:
  [[noreturn]] static void fail(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  [[gnu::noinline]] void decode(std::FILE* file, Picture& picture) {
    png_init_io(png_, file);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    picture.allocate(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                     png_get_channels(png_, info_));
    for (std::int64_t row = 0; row < passes * picture.height; ++row) {
      png_read_row(png_, &picture.pixels[row % picture.height * picture.width * picture.channels],
                   nullptr);
    }
    png_read_end(png_, info_);
    png_uint_32 size = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &size, &exif) != 0) {
      picture.exif.assign(reinterpret_cast<const char*>(exif), size);
    }
  }

  std::string message_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                            [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

} // namespace

Picture decode_png(std::FILE* file) {
  Picture picture;
  PngDecoder().read(file, picture);
  return picture;
}

} // namespace bh::host
