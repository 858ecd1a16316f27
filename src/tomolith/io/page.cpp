#include "tomolith/io/page.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace tomolith::io {
namespace {

constexpr const char* style = R"(
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76em; margin: 2em auto; padding: 0 1em; color: #222 }
h1, p, li, td { overflow-wrap: anywhere }
h2 { border-bottom: 1px solid #ccc; margin-top: 1.6em }
figure { display: inline-block; vertical-align: top; margin: 0 1em 1em 0; width: min(100%, 23em) }
img { width: 100%; max-height: 32em; object-fit: contain; object-position: left }
figcaption { color: #555 }
th { text-align: left; vertical-align: top; font-weight: normal; color: #555; padding-right: 2em }
.warnings { background: #fff3cd; border-left: 4px solid #d55e00; padding: .6em 2em }
)";

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string base64(std::string_view bytes) {
  constexpr const char* digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    std::uint32_t bits = 0;
    for (std::size_t k = 0; k < group.size(); ++k)
      bits |= static_cast<std::uint8_t>(group[k]) << (16 - 8 * k);
    for (std::size_t k = 0; k < 4; ++k) text += k <= group.size() ? digits[bits >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

}  // namespace

Page::Page(std::string_view title)
    : html_(fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
)",
                        escaped(title), style)) {}

void Page::heading(std::string_view text) { html_ += fmt::format("<h2>{}</h2>\n", escaped(text)); }

void Page::paragraph(std::string_view text) { html_ += fmt::format("<p>{}</p>\n", escaped(text)); }

void Page::list(std::span<const std::string> items, bool are_warnings) {
  html_ += are_warnings ? "<ul class=\"warnings\">\n" : "<ul>\n";
  for (const std::string& item : items) html_ += fmt::format("<li>{}</li>\n", escaped(item));
  html_ += "</ul>\n";
}

void Page::table(std::span<const std::pair<std::string, std::string>> rows) {
  html_ += "<table>\n";
  for (const auto& [name, value] : rows)
    html_ += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", escaped(name), escaped(value));
  html_ += "</table>\n";
}

void Page::figure(std::string_view png, std::string_view caption) {
  html_ += fmt::format(
      "<figure><img alt=\"{1}\" src=\"data:image/png;base64,{0}\"><figcaption>{1}</figcaption></figure>\n",
      base64(png), escaped(caption));
}

}  // namespace tomolith::io
