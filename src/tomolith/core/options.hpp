#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tomolith/core/codec.hpp"

namespace tomolith {

/// One option, bound to the field that holds its value.
struct Option {
  std::string name;  ///< Such as "pixel-size".
  std::string help;
  std::string hint;  ///< Empty for a flag.
  std::string group;
  std::vector<std::string> aliases;
  std::function<void(std::string_view)> parse;
  std::function<std::string()> text;  ///< The present value, or nothing if it is unset.
};

/// The options of one or more structs. A struct keeps its defaults in its initialisers and lists its
/// fields once, in `void declare(Options&)`. Flags, help, config files and recorded settings come from that.
/// Where several structs declare one name, setting it sets them all.
class Options {
 public:
  Options() = default;
  template <class Struct>
  explicit Options(Struct* fields) {
    fields->declare(*this);
  }

  /// Sets the heading of the options that follow.
  void group(std::string name) { group_ = std::move(name); }

  template <class T>
  Option& add(std::string name, T& field, const Codec<T>& codec, std::string help) {
    return bind({std::move(name),
                 std::move(help),
                 codec.hint,
                 group_,
                 {},
                 [&field, codec](std::string_view text) { field = codec.parse(text); },
                 [&field, codec] { return codec.format(field); }});
  }

  /// An option that is worked out when it is unset or "auto".
  template <class T>
  Option& add(std::string name, std::optional<T>& field, const Codec<T>& codec, std::string help) {
    return bind({std::move(name),
                 std::move(help),
                 codec.hint,
                 group_,
                 {},
                 [&field, codec](std::string_view text) {
                   field = text == "auto" ? std::nullopt : std::optional(codec.parse(text));
                 },
                 [&field, codec] { return field ? codec.format(*field) : std::string(); }});
  }

  /// Sets an option by its name or an alias, in which "_" may stand for "-". Errors name the option.
  void set(std::string_view name, std::string_view text) const;
  /// Sets every option to its own value again, which throws if one is out of range.
  void reparse() const;
  /// " (did you mean --center?)" for a name close to a known one, else nothing.
  std::string suggestion(std::string_view name) const;

  const std::vector<Option>& all() const { return options_; }

 private:
  Option& bind(Option option);

  std::vector<Option> options_;
  std::string group_;
};

/// Several option structs as one.
template <class... Structs>
struct Both : Structs... {
  void declare(Options& options) { (Structs::declare(options), ...); }
};

/// Returns `fields` if each lies within its declared range, and throws `InputError` otherwise.
template <class Struct>
Struct validated(const Struct& fields) {
  Struct copy = fields;
  Options(&copy).reparse();
  return fields;
}

}  // namespace tomolith
