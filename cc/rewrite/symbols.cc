#include "cc/rewrite/symbols.h"

#include <algorithm>

namespace graph_transforms {

int64_t Symbols::New(Info info) {
  infos_.push_back(std::move(info));
  return kFirstSymbol + static_cast<int64_t>(infos_.size()) - 1;
}

Symbols::Term Symbols::TermOf(int64_t size) const {
  if (!IsSymbol(size)) return {size, {}};
  return InfoOf(size).product.value_or(Term{1, {size}});
}

int64_t Symbols::ValueOf(const Term& term) {
  const auto& [number, factors] = term;
  if (number == 0 || factors.empty()) return number;
  if (number == 1 && factors.size() == 1) return factors[0];
  const auto [entry, added] = products_.try_emplace(term);
  if (added) entry->second = New({true, std::nullopt, term});
  return entry->second;
}

int64_t Symbols::Product(absl::Span<const int64_t> sizes) {
  constexpr size_t kMostFactors = 16;
  Term product = {1, {}};
  for (int64_t size : sizes) {
    const auto [number, factors] = TermOf(size);
    product.second.insert(product.second.end(), factors.begin(), factors.end());
    product.first = ElementCount({product.first, number});
    if (product.first < 0 || product.second.size() > kMostFactors) return NewSize();
  }
  std::sort(product.second.begin(), product.second.end());
  return ValueOf(product);
}

std::optional<int64_t> Symbols::Quotient(int64_t size, int64_t divisor) {
  const auto [number, factors] = TermOf(size);
  if (divisor <= 0 || number % divisor != 0) return std::nullopt;
  return ValueOf({number / divisor, factors});
}

int64_t Symbols::Apply(std::string_view op, int64_t a, int64_t b) {
  const bool sizes = IsSize(a) && IsSize(b), adds = op == "Add" || op == "AddV2";
  if (op == "Mul" && sizes) return Product({a, b});
  if (op == "FloorDiv" && sizes && Quotient(a, b)) return *Quotient(a, b);
  if ((adds || op == "Sub") && b == 0) return a;
  if (adds && a == 0) return b;
  if (a == b && op == "Sub") return 0;
  if (a == b && (op == "Maximum" || op == "Minimum")) return a;
  const auto [entry, added] = results_.try_emplace({op, a, b});
  if (added) entry->second = sizes && op != "Sub" ? NewSize() : NewNumber();
  return entry->second;
}

}  // namespace graph_transforms
