// Symbols: names for unknown integers, so that two unknown dimensions can be known to be equal. A symbol is encoded as
// a large negative number (see IsSymbol), so it fits wherever a size or an element of a shape tensor does.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "cc/graph/node.h"
#include "cc/runtime/evaluator.h"

namespace graph_transforms {

class Symbols {
 public:
  // The axis of a tensor at which an unknown size first appears.
  struct Source {
    Output tensor;
    int axis;
  };

  int64_t NewSize(std::optional<Source> source = std::nullopt) { return New({true, source, {}}); }
  // For an integer that may be negative.
  int64_t NewNumber() { return New({false, std::nullopt, {}}); }

  // Whether a number or symbol is certain not to be negative.
  bool IsSize(int64_t value) const { return IsSymbol(value) ? InfoOf(value).is_size : value >= 0; }
  std::optional<Source> SourceOf(int64_t symbol) const { return InfoOf(symbol).source; }

  // Equal products get the same symbol, whatever the order of their factors.
  int64_t Product(absl::Span<const int64_t> sizes);
  // Nothing unless the division is certain to be exact. `divisor` is a known number.
  std::optional<int64_t> Quotient(int64_t size, int64_t divisor);
  // The result of a binary op of which at least one operand is a symbol.
  int64_t Apply(std::string_view op, int64_t a, int64_t b);

 private:
  // A number times some symbols, which are sorted.
  using Term = std::pair<int64_t, std::vector<int64_t>>;
  struct Info {
    bool is_size;
    std::optional<Source> source;
    std::optional<Term> product;
  };

  int64_t New(Info info);
  const Info& InfoOf(int64_t symbol) const { return infos_[symbol - kFirstSymbol]; }
  Term TermOf(int64_t size) const;
  int64_t ValueOf(const Term& term);

  std::vector<Info> infos_;
  std::map<Term, int64_t> products_;
  std::map<std::tuple<std::string_view, int64_t, int64_t>, int64_t> results_;
};

}  // namespace graph_transforms
