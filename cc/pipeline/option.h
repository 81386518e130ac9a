// Option: one named setting, such as a command's flag, and the variable that receives its value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace graph_transforms {

struct Option {
  // How the value is written or used, where the variable's type does not tell.
  enum Kind {
    kPlain,
    kCommaList,   // Names with commas between them, for a vector.
    kSpaceList,   // One string, which Python may give as a list of words.
    kChoice,      // One of the words in the placeholder, which is written "this|that".
    kFile,        // A file that the run reads.
    kCheckpoint,  // A checkpoint, all of whose files the run may read.
    kPathOfRun,   // A path that only suits one run, so a batch does not take it.
    kDisplay,     // It changes what is printed, never the result.
  };

  // An option with a vector may repeat. An optional stays empty unless the option is given. No number is negative.
  using Variable =
      std::variant<bool*, std::optional<bool>*, std::optional<double>*, std::string*, std::vector<std::string>*>;

  // Whether it may be given without a value, to mean true.
  bool IsSwitch() const;
  // Refuses text that does not suit the variable.
  void Set(std::string_view text) const;
  // The text that a string or a vector now holds.
  std::vector<std::string> Strings() const;

  std::string_view name;
  Variable variable;
  std::string_view placeholder;
  std::string_view help;
  Kind kind = kPlain;
};

// Fails if there is no such option, and suggests similar names.
const Option& FindOption(const std::vector<Option>& options, std::string_view name);

}  // namespace graph_transforms
