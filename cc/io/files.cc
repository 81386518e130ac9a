#include "cc/io/files.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace graph_transforms {

namespace fs = std::filesystem;

Path ExpandPath(std::string_view path) {
  if (path.substr(0, 1) != "~") return path;
  const std::string_view tilde = path.substr(0, path.find('/'));
  const char* home = tilde == "~" ? getenv("HOME") : nullptr;
  if (!home) {
    const passwd* user = tilde == "~" ? getpwuid(getuid()) : getpwnam(std::string(tilde.substr(1)).c_str());
    if (!user) return path;
    home = user->pw_dir;
  }
  return absl::StrCat(home, path.substr(tilde.size()));
}

bool IsFile(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsWithin(const Path& path, const Path& folder) {
  std::error_code no_path, no_folder;
  const Path inner = fs::weakly_canonical(fs::absolute(path), no_path);
  const Path outer =
      fs::weakly_canonical(fs::absolute(folder.has_filename() ? folder : folder.parent_path()), no_folder);
  if (no_path || no_folder) return false;
  return std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

Error Cannot(std::string_view verb, const Path& path, int number) {
  const std::string message = absl::StrCat("cannot ", verb, " '", path.native(), "': ", std::strerror(number));
  return number == ENOENT ? NotFound(message) : Failure(message);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace graph_transforms
