#include "cc/transforms/quantize/harm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace graph_transforms {
namespace {

// Some changes, and what they add to the square of the error. Independent errors add up in that way.
struct Group {
  std::vector<int> changes;
  double gain;
  double harm;
};

// Puts the groups that do most harm for their gain first, and returns how many must go for the rest to fit in `room`.
size_t RankGroups(std::vector<Group>& groups, double room) {
  const auto is_worse = [](const Group& a, const Group& b) { return a.harm * b.gain > b.harm * a.gain; };
  std::stable_sort(groups.begin(), groups.end(), is_worse);
  size_t going = groups.size();
  while (going > 1 && (room -= groups[going - 1].harm) >= 0) --going;
  return going;
}

// Halves the groups that would have to go, so that their harmless parts can stay. Returns all changes, worst first,
// and how many of them are expected to go.
std::pair<std::vector<int>, size_t> RankChanges(const std::vector<int>& all, const std::vector<double>& gains,
                                                double base, double error, double limit, ErrorWith error_with) {
  constexpr double kRuined = 1e6;  // In place of an infinite error, which cannot be shared out.
  const auto harm_of = [&](double e) { return std::max(0.0, std::pow(std::min(e, kRuined), 2) - base * base); };
  const auto group_of = [&](std::vector<int> changes, double harm) {
    const auto add_gain = [&](double sum, int change) { return sum + gains[change]; };
    return Group{changes, std::accumulate(changes.begin(), changes.end(), 0.0, add_gain), harm};
  };
  int runs_left = 4 * std::log2(all.size());
  const auto measure = [&](const std::vector<int>& changes) {
    return --runs_left, harm_of(error_with(changes, false));
  };

  std::vector<Group> groups = {group_of(all, harm_of(error))};
  size_t going = 1;
  while (runs_left > 0) {
    const auto at_stake = [](const Group& group) { return group.changes.size() > 1 ? group.gain : 0; };
    Group& whole = *std::max_element(groups.begin(), groups.begin() + going,
                                     [&](const Group& a, const Group& b) { return at_stake(a) < at_stake(b); });
    if (whole.changes.size() == 1) break;
    const auto middle = whole.changes.begin() + whole.changes.size() / 2;
    const std::vector<int> first(whole.changes.begin(), middle), second(middle, whole.changes.end());
    // The less suspect half goes first: if it accounts for little, the other half needs no run.
    const double second_harm = measure(second);
    const double first_harm = second_harm < whole.harm / 2 ? whole.harm - second_harm : measure(first);
    whole = group_of(first, first_harm);
    groups.push_back(group_of(second, second_harm));
    going = RankGroups(groups, harm_of(limit));
  }

  std::vector<int> ranked;
  size_t expected = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    ranked.insert(ranked.end(), groups[i].changes.begin(), groups[i].changes.end());
    if (i < going) expected = ranked.size();
  }
  return {ranked, expected};
}

}  // namespace

Harmless FindHarmless(const std::vector<double>& gains, double base, double limit, ErrorWith error_with) {
  std::vector<int> all(gains.size());
  std::iota(all.begin(), all.end(), 0);
  const double error = all.empty() ? base : error_with(all, true);
  if (error <= limit) return {all, error};
  const auto [ranked, expected] = RankChanges(all, gains, base, error, limit, error_with);

  // The ranking is an estimate, so the number that must go is settled by runs, in growing steps from the expected one.
  Harmless best{{}, base};
  size_t too_few = 0, enough = ranked.size();
  for (size_t going = expected, step = 1; enough - too_few > 1; step *= 2) {
    if (going <= too_few || going >= enough) going = (too_few + enough) / 2;
    const std::vector<int> rest(ranked.begin() + going, ranked.end());
    if (const double found = error_with(rest, true); found <= limit) {
      best = {rest, found};
      enough = going;
      going -= std::min(step, going);
    } else {
      too_few = going;
      going += step;
    }
  }
  return best;
}

}  // namespace graph_transforms
