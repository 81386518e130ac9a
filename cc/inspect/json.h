// Shorthands for building and printing JSON.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "json/json.h"

namespace graph_transforms {

inline Json::Value JsonObject(std::initializer_list<std::pair<const char*, Json::Value>> fields) {
  Json::Value object(Json::objectValue);
  for (const auto& [key, value] : fields) object[key] = value;
  return object;
}

template <typename Value>
Json::Value JsonMap(const std::map<std::string, Value>& map) {
  Json::Value object(Json::objectValue);
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

template <typename Items, typename Convert>
Json::Value JsonList(const Items& items, Convert convert) {
  Json::Value list(Json::arrayValue);
  for (const auto& item : items) list.append(convert(item));
  return list;
}

template <typename Items>
Json::Value JsonList(const Items& items) {
  return JsonList(items, [](const auto& item) { return Json::Value(item); });
}

inline Json::Value OrNull(const std::optional<std::string>& text) { return text ? Json::Value(*text) : Json::Value(); }

inline std::string JsonText(const Json::Value& value) {
  Json::StreamWriterBuilder style;
  style["indentation"] = "  ";
  return Json::writeString(style, value);
}

}  // namespace graph_transforms
